import math
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from PIL import Image

from convpipe.components.data.parsing.finder import Finder
from convpipe.components.data.source import Source
from convpipe.components.errors import InputError
from convpipe.components.figures.bank import bank_picture
from convpipe.components.inference.drawings import Drawings
from convpipe.components.inference.inputs import LazyInput, open_all
from convpipe.components.modalities.images import Images
from convpipe.components.ops.images import MAX_PIXELS, open_image
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.terminal.options import JsonOption
from convpipe.components.terminal.output import print_json
from convpipe.components.terminal.progress import printable
from convpipe.components.transforms.filters import FILTERS, STEPS, Filter, filtered
from convpipe.pipeline.config import parse_overrides

BANK = "bank"


def filter(
    names: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help=f"Or several, as median,canny. One of: {', '.join(FILTERS)}; or {BANK}, to draw the texture filters.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="INPUT...", help="Images, folders of them, or videos.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as sigma=2, or canny.sigma=2.")
    ] = None,
    clean: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="An image, or a folder of namesakes: print PSNR and SSIM against it."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Filter images, and write them as PNG. No file is replaced."""
    with closing(Drawings(output, inputs or [], lossless=True)) as drawings:
        if names == BANK:
            print(printable(str(drawings.save(LazyInput({}, bytes, Images((1, 1)), BANK), bank_picture()))))
            return
        steps, done = _steps([name.strip() for name in names.lower().split(",")], parse_overrides(assignments or [])), 0
        namesake = _namesakes(clean) if clean else None
        start_tensorflow()
        for item in open_all(inputs or [], Images((1, 1))):
            line: dict[str, Any] = {}
            try:
                pixels = filtered(item.values(), steps)
                line = {"output": str(drawings.save(item, Image.fromarray(pixels)))}
                done += 1
                line |= _quality(pixels, namesake(item.name)) if namesake else {}
            except InputError as error:
                line["error"] = str(error)
            if as_json:
                print_json(item.origin | line)
            else:
                facts = (
                    f"{key} {value:.3f}" if isinstance(value, float) else f"{key}: {value}"
                    for key, value in line.items()
                )
                print(printable("  ".join([item.origin["path"], *facts])))
    if not done:
        raise InputError("No input could be filtered. Give images, or folders of them.")


def _steps(names: list[str], assignments: dict[str, Any]) -> list[Filter]:
    settings: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key, value in assignments.items():
        owner, _, field = key.rpartition(".")
        if (owner := owner or (names[0] if len(settings) == 1 else "")) not in settings:
            raise InputError(f"--set {key}: say which of the filters it is for, as in {names[-1]}.{field}.")
        settings[owner][field] = value
    try:
        return [STEPS.parse({name: settings[name]}) for name in names]
    except ValueError as error:
        raise InputError(str(error)) from error


def _namesakes(clean: Path) -> Callable[[str], Path]:
    """From an input's name to its clean image. In a folder, the suffix may differ."""
    if not clean.is_dir():
        return lambda name: clean
    finder = Finder(Source(str(clean)).images)
    return lambda name: clean / (found[0] if len(found := finder.find(name)) == 1 else name)


def _quality(pixels: np.ndarray, clean: Path) -> dict[str, Any]:
    from convpipe.components.ops.filters.quality import psnr, ssim

    ours, theirs = [
        np.asarray(image, np.float32)[None]
        for image in (Image.fromarray(pixels).convert("RGB"), open_image(clean, MAX_PIXELS))
    ]
    decibels = float(psnr(ours, theirs)[0])
    return {"psnr": decibels if math.isfinite(decibels) else None, "ssim": float(ssim(ours, theirs)[0])}
