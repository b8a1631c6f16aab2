"""The architectures, as Keras models."""

from convpipe.components.models import ARCHITECTURES, create

__all__ = ["ARCHITECTURES", "create"]
