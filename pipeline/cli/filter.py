import glob
import math
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from PIL import Image

from components.errors import InputError
from components.figures.values import sheet
from components.inputs.photos import Images
from components.ops.filters.kernels import texture_bank
from components.ops.images import MAX_PIXELS, open_image
from components.ops.likeness import LUMA
from components.progress import printable
from components.runtime import start_tensorflow
from components.serving.drawings import Drawings
from components.serving.inputs import Opened, open_all
from components.transforms.filters import FILTERS, STEPS, Filter
from pipeline.cli.options import JsonOption, print_json
from pipeline.config import parse_overrides

BANK, BANK_SCALES = "bank", 4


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
            print(printable(str(drawings.save(Opened({}, lambda: np.zeros(0), BANK), _bank_picture()))))
            return
        steps, done = _steps([name.strip() for name in names.lower().split(",")], parse_overrides(assignments or [])), 0
        start_tensorflow()
        for opened in open_all(inputs or [], Images((1, 1))):
            line: dict[str, Any] = {}
            try:
                pixels = _filtered(opened.values(), steps)
                line = {"output": str(drawings.save(opened, Image.fromarray(pixels)))}
                done += 1
                line |= _quality(pixels, _namesake(clean, opened.name)) if clean else {}
            except InputError as error:
                line["error"] = str(error)
            if as_json:
                print_json(opened.origin | line)
            else:
                facts = (
                    f"{key} {value:.3f}" if isinstance(value, float) else f"{key}: {value}"
                    for key, value in line.items()
                )
                print(printable("  ".join([opened.origin["path"], *facts])))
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


def _filtered(pixels: np.ndarray, steps: list[Filter]) -> np.ndarray:
    import tensorflow as tf

    is_grey = all(np.array_equal(pixels[..., 0], pixels[..., n]) for n in (1, 2))
    planes = [tf.cast(pixels[None, ..., n : n + 1], tf.float32) for n in range(1 if is_grey else 3)]
    for step in steps:
        if step.mixes_channels and len(planes) == 3:
            planes = [sum(plane * share for plane, share in zip(planes, LUMA, strict=True))]
        for n in range(len(planes)):  # one at a time, which takes a third of the memory
            planes[n] = step(planes[n])
    pixels = np.concatenate([tf.cast(plane + 0.5, tf.uint8)[0] for plane in planes], axis=-1)
    return pixels if len(planes) == 3 else pixels[..., 0]


def _namesake(clean: Path, name: str) -> Path:
    """Its suffix may differ."""
    path = clean / name if clean.is_dir() else clean
    others = [one for one in path.parent.glob(f"{glob.escape(path.stem)}.*") if one.stem == path.stem]
    return others[0] if len(others) == 1 else path


def _quality(pixels: np.ndarray, clean: Path) -> dict[str, Any]:
    from components.ops.filters.quality import psnr, ssim

    ours, theirs = [
        np.asarray(image, np.float32)[None]
        for image in (Image.fromarray(pixels).convert("RGB"), open_image(clean, MAX_PIXELS))
    ]
    decibels = float(psnr(ours, theirs)[0])
    return {"psnr": decibels if math.isfinite(decibels) else None, "ssim": float(ssim(ours, theirs)[0])}


def _bank_picture() -> Image.Image:
    """A row for each scale, all to one measure. Grey is 0."""
    bank, pictures = texture_bank(), []
    side = bank.shape[1] << (BANK_SCALES - 1)
    for scale in range(BANK_SCALES):
        for kernel in bank:
            small = Image.fromarray((127.5 * (1 + kernel / np.abs(kernel).max())).astype(np.uint8))
            large, page = (
                small.resize((len(kernel) << scale,) * 2, Image.Resampling.BICUBIC),
                Image.new("RGB", (side, side), (127,) * 3),
            )
            page.paste(large, ((side - large.width) // 2,) * 2)
            pictures.append(page)
    return sheet(pictures, len(bank), side)
