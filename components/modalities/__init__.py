"""The table of modalities: images, signals and volumes. Importing it does not import TensorFlow."""

from PIL import Image

from convpipe.components.data.examples import Record
from convpipe.components.data.storage.packs import Packs
from convpipe.components.figures.values import array_picture
from convpipe.components.modalities.arrays import Signals, Volumes
from convpipe.components.modalities.base import Modality
from convpipe.components.modalities.images import Images

MODALITIES: dict[str, type[Modality]] = {modality.name: modality for modality in (Images, Signals, Volumes)}


def thumbnail(record: Record, packs: Packs, side: int) -> Image.Image:
    """A picture of a stored input of any modality."""
    return array_picture(packs.array(record)) if record.shape else packs.thumbnail(record, side)
