"""DINOv2-S beside MobileNetV3. The one knows objects and the other textures, and together they beat either."""

from keras import KerasTensor, layers

from convpipe.components.models.blocks import DECLARED_BLOCKS, Features, backbone
from convpipe.components.models.dinov2 import blocks_of_transformer, dinov2
from convpipe.components.models.mobilenet import mobilenetv3

LENGTH = 50.0  # about that of DINOv2's vector


@backbone(lambda model: DECLARED_BLOCKS[mobilenetv3](model) | blocks_of_transformer(model))
def dinov2_mobilenet(x: KerasTensor) -> Features:
    """The transformer costs far more for each pixel, so it sees the input at half its size."""
    objects, textures = dinov2(layers.AveragePooling2D(2, name="halve")(x)), mobilenetv3(x)
    scaled = layers.Rescaling(LENGTH, name="textures.scale")(layers.UnitNormalization(name="textures")(textures.vector))
    return Features(textures.maps, layers.Concatenate(name="both")([objects.vector, scaled]))
