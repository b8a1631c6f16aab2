"""The architectures, as Keras models."""

from components.models import ARCHITECTURES, create

__all__ = ["ARCHITECTURES", "create"]
