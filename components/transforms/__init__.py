"""The table of augmentations, and the `augment` list of the config."""

from typing import Annotated

from convpipe.components.settings import Steps
from convpipe.components.transforms import colour, geometry, mixup, mosaic, noise, warps
from convpipe.components.transforms.base import Transform

TRANSFORMS: dict[str, type[Transform]] = {
    "flip": geometry.Flip,
    "crop": geometry.Crop,
    "scale": geometry.Scale,
    "translate": geometry.Translate,
    "rotate": geometry.Rotate,
    "shear": geometry.Shear,
    "stretch": geometry.Stretch,
    "distort": warps.Distort,
    "warp": warps.Warp,
    "colour_jitter": colour.Jitter,
    "pca_colour": colour.PrincipalShift,
    "gain": noise.Gain,
    "gaussian_noise": noise.GaussianNoise,
    "salt_and_pepper": noise.SaltAndPepper,
    "impulse_noise": noise.ImpulseNoise,
    "cutout": noise.Cutout,
    "mixup": mixup.Mixup,
    "mosaic": mosaic.Mosaic,
}
_STEPS = Steps("augmentation", TRANSFORMS)
parse, name_of = _STEPS.parse, _STEPS.name_of
Augmentations = list[Annotated[Transform, _STEPS.validator, _STEPS.serialiser]]
