from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from components.cluster import ClusterSettings
from components.errors import InputError
from components.progress import counted, printable
from components.serving.coco_results import CocoResults
from components.serving.drawings import Drawings
from components.serving.manifest import Manifest, find_export
from components.serving.model import Model, Prediction
from components.tasks import task_named
from components.tasks.task import Task
from pipeline.batch import predict_on
from pipeline.cli.options import JsonOption, ModelArgument, WorkspaceOption, print_json
from pipeline.workspace import Workspace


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
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="A Beam runner, such as dask.")] = None,
    options: Annotated[list[str] | None, typer.Option("--runner-option", metavar="KEY=VALUE")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Answer for each image or frame, one line each. An unreadable one gets an error, and the rest go on."""
    task = task_named(Manifest.load(find_export(model.expanduser())).plan.task)
    if task.answers_with_pictures and not (draw or as_json):
        raise InputError("This model's answers are pictures. Write them with --draw DIR, or print them with --json.")
    if runner:
        if draw or coco:
            raise InputError("--runner prints answers only. Leave out --draw and --coco.")
        cluster = ClusterSettings(runner=runner, runner_options=dict(one.partition("=")[::2] for one in options or ()))
        with Workspace.open(workspace) as place:
            _print_all(task, predict_on(cluster, model, inputs, threshold, place), as_json)
        return
    loaded = Model(model)
    results = CocoResults(coco, loaded.classes, ids) if coco else None
    answered = failed = 0
    with ExitStack() as stack:
        drawings = stack.enter_context(closing(Drawings(draw, inputs))) if draw else None
        for opened, answer in loaded.answers(inputs):
            prediction = loaded.describe(opened, answer, threshold)
            _print(loaded.task, prediction, as_json)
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


def _print_all(task: Task, predictions: Iterable[Prediction], as_json: bool) -> None:
    answered = False
    for prediction in predictions:
        _print(task, prediction, as_json)
        answered = answered or "error" not in prediction
    if not answered:
        raise InputError("No input could be read. Check that the runner's workers see the same paths.")


def _print(task: Task, prediction: Prediction, as_json: bool) -> None:
    if as_json:
        print_json(prediction)
        return
    frame = "".join(f" {part} {prediction[part]}" for part in ("frame", "line", "row") if part in prediction)
    text = f"error: {prediction['error']}" if "error" in prediction else task.caption(prediction)
    print(printable(f"{prediction['path']}{frame}  {text}"))
