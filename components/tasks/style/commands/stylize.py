from pathlib import Path
from typing import Annotated, Any

import typer
from PIL import Image
from pydantic import ValidationError

from convpipe.components.errors import InputError
from convpipe.components.files import replacing, require_writable
from convpipe.components.ops.images import open_image
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.settings import describe
from convpipe.components.tasks.style.settings import STEPS, StyleOptions
from convpipe.components.terminal import progress

WRITTEN = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")


def stylize(
    content: Annotated[Path, typer.Argument(metavar="CONTENT")],
    styles: Annotated[list[Path], typer.Argument(metavar="STYLE...", help="Several are blended.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT")],
    strength: Annotated[float, typer.Option(help="More paint, less photo.")] = 1,
    size: Annotated[int, typer.Option(min=32, max=2048, metavar="PX", help="The most that the long side has.")] = 512,
    keep_colours: Annotated[
        bool, typer.Option("--keep-colours", "--keep-colors", help="Those of the content.")
    ] = False,
    blend: Annotated[list[float] | None, typer.Option(min=1e-6, metavar="WEIGHT", help="Once for each style.")] = None,
    noise: Annotated[bool, typer.Option("--from-noise", help="Start from random pixels.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Of that noise.")] = 0,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"Default: {STEPS}, or more from noise.")
    ] = None,
    style_scale: Annotated[float, typer.Option(help="Of the strokes.")] = 1,
    smoothness: Annotated[float, typer.Option(help="A factor on the total variation.")] = 1,
    content_layer: Annotated[str | None, typer.Option(metavar="LAYER", help="Such as conv4_2.")] = None,
    style_layers: Annotated[list[str] | None, typer.Option("--style-layer", metavar="LAYER[=WEIGHT]")] = None,
) -> None:
    """Paint a photo in the style of another picture."""
    layers = {name: weight or 1 for name, _, weight in (one.partition("=") for one in style_layers or ())}
    options = _options(
        strength=strength,
        style_scale=style_scale,
        smoothness=smoothness,
        content_layer=content_layer,
        style_layers=layers or None,
    )
    if blend and len(blend) != len(styles):
        raise InputError(f"--blend: give it once for each of the {len(styles)} styles, or not at all.")
    photo, paintings = open_image(content, size), [open_image(path, 4 * size) for path in styles]
    _check(output, [content, *styles])
    start_tensorflow()
    from convpipe.components.tasks.style.commands.optimizer import ImageOptimizer, in_colours_of
    from convpipe.components.tasks.style.perceptual_loss import PerceptualLoss

    weighted = list(zip(paintings, blend or [1.0] * len(styles), strict=True))
    optimizer = ImageOptimizer(PerceptualLoss(options), photo, weighted, seed if noise else None)
    steps = steps or STEPS * (4 if noise else 1)

    def write() -> None:
        with replacing(output) as stream:
            picture = in_colours_of(photo, optimizer.picture) if keep_colours else optimizer.picture
            picture.save(stream, Image.registered_extensions()[output.suffix.lower()], **_quality(output))
        print(progress.printable(str(output)))

    try:
        with progress.bar("painting", steps) as advance:
            for cost in optimizer.descend(steps):
                advance(detail=f" cost {cost:.3f}")
        progress.note(f"cost {cost:.3f}")
    except KeyboardInterrupt:
        write()
        raise
    write()


def _options(**given: Any) -> StyleOptions:
    try:
        return StyleOptions.model_validate({key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(describe(error)) from error


def _check(output: Path, inputs: list[Path]) -> None:
    """Refuse a bad output path now, and not after minutes of work."""
    if output.is_dir() or output.suffix.lower() not in WRITTEN:
        raise InputError(f"--output {output}: give a file's name that ends in {', '.join(WRITTEN)}.")
    if output.exists() and any(map(output.samefile, inputs)):
        raise InputError(f"--output {output}: it is one of the inputs. Choose another name.")
    require_writable(output.parent)


def _quality(output: Path) -> dict[str, int]:
    return {"quality": 95} if output.suffix.lower() in (".jpg", ".jpeg", ".webp") else {}
