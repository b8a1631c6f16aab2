"""The file in an ONNX, LiteRT or OpenVINO folder that tells a client how to use the model."""

from dataclasses import dataclass
from pathlib import Path

from convpipe.components.errors import InputError
from convpipe.components.files import read_json, write_json
from convpipe.components.inference.manifest import Manifest, without_identities
from convpipe.components.modalities.base import Modality
from convpipe.components.ops.canvas import PADDING
from convpipe.components.ops.pixels import ALL_LEVELS, Decoding, Levels
from convpipe.components.tasks.base.spec import ModelSpec

FORMAT_VERSION = 2
RECIPE = "model.json"


@dataclass(frozen=True)
class Recipe:
    format_version: int
    format: str
    export: str
    task: str
    classes: list[str]
    input_size: tuple[int, ...]
    kind: str
    resize: str
    letterbox: bool
    padding: int
    outputs: list[str]
    transparency: str = "dropped"
    levels: Levels | None = ALL_LEVELS
    manifest: Manifest | None = None  # for convpipe itself; format 1 has none


def write_recipe(folder: Path, name: str, manifest: Manifest, modality: Modality, outputs: list[str]) -> None:
    spec, resize = manifest.spec, "linear with antialiasing; an image is upright RGB in 0..255"
    if None in modality.canvas_shape:
        resize += "; it keeps its shape: input_size is its short side, and the most for its long one"
    recipe = Recipe(
        FORMAT_VERSION,
        name,
        manifest.id,
        spec.task,
        spec.classes,
        spec.input_size,
        modality.name,
        resize,
        letterbox=modality.letterbox,
        padding=PADDING,
        outputs=sorted(outputs),
        transparency="white" if spec.decoding.composite else "dropped",
        levels=spec.decoding.levels,
        manifest=without_identities(manifest),
    )
    write_json(folder / RECIPE, recipe, indent=2)


def read_recipe(folder: Path) -> tuple[str, Manifest]:
    """The name of the format, and as much of a manifest as predicting needs."""
    recipe = read_json(folder / RECIPE, Recipe)
    if recipe.format_version > FORMAT_VERSION:
        raise InputError(f"{folder}: written by a later convpipe (format {recipe.format_version}). Upgrade convpipe.")
    if recipe.manifest:
        return recipe.format, recipe.manifest
    if recipe.kind != "image":
        raise InputError(f"{folder}: it does not state its channels. Write it again with `convpipe export`.")
    decoding = Decoding(composite=recipe.transparency == "white", levels=recipe.levels)
    spec = ModelSpec(
        recipe.task, recipe.format, recipe.format, "file", recipe.input_size, recipe.classes, decoding=decoding
    )
    return recipe.format, Manifest(recipe.export, spec, {}, {})
