"""Pure operations."""

from components.ops.images import decode as decode_image

__all__ = ["decode_image"]
