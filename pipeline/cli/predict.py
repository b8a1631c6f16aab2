from pathlib import Path
from typing import Annotated

import typer

from components.errors import InputError
from components.progress import counted, printable
from components.serving.drawings import Drawings
from pipeline import api
from pipeline.cli.options import JsonOption, ModelArgument, print_json


def predict(
    model: ModelArgument,
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Image files, or folders of them.")],
    as_json: JsonOption = False,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each image with its answer there.")] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="T", help="The least score that counts.")
    ] = None,
) -> None:
    """Answer for each image, one line each. An unreadable one gets an error, and the rest go on."""
    drawings = Drawings(draw, inputs) if draw else None
    loaded = api.load(model)
    answered = failed = 0
    for opened, prediction in loaded.stream(inputs, threshold):
        error = prediction.get("error")
        answered, failed = answered + (not error), failed + bool(error)
        if as_json:
            print_json(prediction)
        else:
            print(printable(f"{prediction['path']}  {f'error: {error}' if error else loaded.task.caption(prediction)}"))
        if drawings and not error:
            drawings.save(opened, loaded.task.draw(opened.picture(), prediction))
    if not answered:
        raise InputError(f"No image could be read among {counted(failed, 'input')}. Check the paths and the files.")
