"""The table of augmentations, and the `augment` list of the config."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, ValidationError

from components.settings import describe, require_known
from components.transforms import colour, geometry, mosaic
from components.transforms.base import Transform

TRANSFORMS: dict[str, type[Transform]] = {
    "flip": geometry.Flip,
    "crop": geometry.Crop,
    "scale": geometry.Scale,
    "translate": geometry.Translate,
    "rotate": geometry.Rotate,
    "shear": geometry.Shear,
    "stretch": geometry.Stretch,
    "colour_jitter": colour.Jitter,
    "mosaic": mosaic.Mosaic,
}


def parse(step: Any) -> Transform:
    """`flip` or `{rotate: {degrees: 10}}`."""
    if isinstance(step, Transform):
        return step
    if isinstance(step, str):
        step = {step: {}}
    if not isinstance(step, dict) or len(step) != 1:
        raise ValueError("write each step as a name, or as {name: {setting: value}}")
    ((name, settings),) = step.items()
    try:
        return TRANSFORMS[require_known("augmentation", str(name), TRANSFORMS)].model_validate(settings)
    except ValidationError as error:
        raise ValueError(describe(error, name)) from error


def name_of(transform: Transform) -> str:
    return next(name for name, kind in TRANSFORMS.items() if kind is type(transform))


def as_config(transform: Transform) -> dict[str, Any]:
    return {name_of(transform): transform.model_dump(mode="json")}


Recipe = list[Annotated[Transform, BeforeValidator(parse), PlainSerializer(as_config)]]
