from collections.abc import Generator
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from convpipe.components.data.writers.coco_results import CocoResults
from convpipe.components.errors import InputError
from convpipe.components.inference.drawings import Drawings
from convpipe.components.inference.manifest import Manifest, find_export
from convpipe.components.inference.model import Model, announced
from convpipe.components.inference.recipe import RECIPE, read_recipe
from convpipe.components.inference.table import csv_file
from convpipe.components.settings.cluster import ClusterSettings
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.detections import BoxPrediction
from convpipe.components.terminal.options import EngineOption, JsonOption, ModelArgument, WorkspaceOption
from convpipe.components.terminal.output import print_json
from convpipe.components.terminal.progress import counted, printable
from convpipe.pipeline.batch import Line, predict_on
from convpipe.pipeline.workspace import Workspace


def predict(
    model: ModelArgument,
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, folders of them, or videos.")],
    as_json: JsonOption = False,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each input with its answer there.")] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="T", help="The least score that counts.")
    ] = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="K", help="Give the K likeliest classes or boxes.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write all answers there, as a table.")] = None,
    engine: EngineOption = None,
    coco: Annotated[Path | None, typer.Option(metavar="FILE", help="Write all boxes there, as COCO results.")] = None,
    ids: Annotated[Path | None, typer.Option(metavar="FILE", help="The COCO file whose ids --coco uses.")] = None,
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="A Beam runner, such as dask.")] = None,
    options: Annotated[list[str] | None, typer.Option("--runner-option", metavar="KEY=VALUE")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Predict on each image or frame, one line each. An unreadable one gets an error, and the rest go on."""
    folder = model.expanduser()
    manifest = read_recipe(folder)[1] if (folder / RECIPE).is_file() else Manifest.load(find_export(folder))
    if task_named(manifest.spec.task).prediction.is_image and (csv or not (draw or as_json)):
        raise InputError("This model's answers are pictures. Write them with --draw DIR, or print them with --json.")
    if runner and (draw or coco):
        raise InputError("--runner prints answers only. Leave out --draw and --coco.")
    read = failed = 0
    with ExitStack() as stack:
        add = stack.enter_context(csv_file(csv))
        if runner:
            cluster = ClusterSettings(
                runner=runner, runner_options=dict(one.partition("=")[::2] for one in options or ())
            )
            lines = predict_on(
                cluster, model, inputs, (threshold, top), engine, stack.enter_context(Workspace.open(workspace))
            )
        else:
            loaded = announced(Model(model, engine))
            lines = stack.enter_context(closing(_predict_here(loaded, inputs, threshold, top, draw, coco, ids)))
        for fields, text in lines:
            add(fields)
            print_json(fields) if as_json else print(printable(text))
            read, failed = read + ("error" not in fields), failed + ("error" in fields)
        if not read:
            remedy = (
                "Check that the runner's workers see the same paths." if runner else "Check the paths and the files."
            )
            raise InputError(f"No input could be read among {counted(failed, 'input')}. {remedy}")


def _predict_here(
    model: Model,
    inputs: list[Path],
    threshold: float | None,
    top: int | None,
    draw: Path | None,
    coco: Path | None,
    ids: Path | None,
) -> Generator[Line, None, None]:
    if coco and not issubclass(model.task.prediction, BoxPrediction):
        raise InputError(f"--coco writes boxes, and this model's task is '{model.task.name}'. Use --json.")
    boxes, any_read = CocoResults(coco, model.classes, ids) if coco else None, False
    with closing(Drawings(draw, inputs)) if draw else nullcontext() as drawings:
        for result in model.results(inputs):
            yield result.to_json(threshold, top), result.to_line(threshold, top)
            any_read = any_read or not result.error
            if drawings and result.prediction:
                drawings.save(result.input, model.draw_result(result, threshold))
            if boxes and isinstance(result.prediction, BoxPrediction):  # AP needs the low scores too
                boxes.add(result.input.origin, result.prediction.detections(0))
    if boxes and any_read:
        boxes.write()
