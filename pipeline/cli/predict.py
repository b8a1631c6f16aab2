from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from components.errors import InputError
from components.progress import counted, printable
from components.serving.coco_results import CocoResults
from components.serving.drawings import Drawings
from components.serving.model import Model, Prediction
from pipeline.cli.options import JsonOption, ModelArgument, print_json


def predict(
    model: ModelArgument,
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, folders of them, or videos.")],
    as_json: JsonOption = False,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each input with its answer there.")] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="T", help="The least score that counts.")
    ] = None,
    coco: Annotated[Path | None, typer.Option(metavar="FILE", help="Write all boxes there, as COCO results.")] = None,
    ids: Annotated[Path | None, typer.Option(metavar="FILE", help="The COCO file whose ids --coco uses.")] = None,
) -> None:
    """Answer for each image or frame, one line each. An unreadable one gets an error, and the rest go on."""
    loaded = Model(model)
    results = CocoResults(coco, loaded.classes, ids) if coco else None
    answered = failed = 0
    with ExitStack() as stack:
        drawings = stack.enter_context(closing(Drawings(draw, inputs))) if draw else None
        for opened, answer in loaded.answers(inputs):
            prediction = loaded.describe(opened, answer, threshold)
            if as_json:
                print_json(prediction)
            else:
                print(_line(loaded, prediction))
            if "error" in prediction:
                failed += 1
                continue
            answered += 1
            if drawings:
                drawings.save(
                    opened, loaded.task.draw(loaded.kind.picture(opened.values()), prediction, loaded.classes)
                )
            if results:  # AP needs the low scores too
                results.add(opened.origin, loaded.task.coco_results(loaded.describe(opened, answer, threshold or 0)))
    if not answered:
        raise InputError(f"No input could be read among {counted(failed, 'input')}. Check the paths and the files.")
    if results:
        results.write()


def _line(model: Model, prediction: Prediction) -> str:
    frame = "".join(f" {part} {prediction[part]}" for part in ("frame", "line", "row") if part in prediction)
    text = f"error: {prediction['error']}" if "error" in prediction else model.task.caption(prediction)
    return printable(f"{prediction['path']}{frame}  {text}")
