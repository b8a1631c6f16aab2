from typing import Annotated, Any

import typer

from components.files import read_json
from components.stages.job import SUMMARY, Summary
from pipeline.artifacts import Lineage
from pipeline.cli.options import JsonOption, WorkspaceOption, print_json, print_rows
from pipeline.reasons import file_changes, show
from pipeline.runs import Run, find_run
from pipeline.workspace import Workspace

RunArgument = Annotated[str, typer.Argument(help="A run's id, or its last characters.")]


def compare(a: RunArgument, b: RunArgument, workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show how two runs differ in config, data and metrics. Choose between them by the validation figures."""
    place = Workspace.open(workspace)
    first, second = runs = find_run(a, place), find_run(b, place)
    parts = {
        "config": _differing(*(run.settings() | _made_with(run, place) for run in runs)),
        "data": _differing(*(_data(run, place) for run in runs)),
        "validation_metrics": _paired(first.validation_metrics or {}, second.validation_metrics or {}),
        "metrics": _paired(first.metrics or {}, second.metrics or {}),
    }
    files = file_changes(place, first.listing, second.listing) if first.listing != second.listing else []
    same_splits = first.key_of("validate") == second.key_of("validate")
    if as_json:
        print_json({"runs": [first.id, second.id], "files": files, "same_splits": same_splits, **parts})
        return
    rows = [["", first.id, second.id, "change"]]
    for title, pairs in parts.items():
        rows.append(
            [{"metrics": "test", "validation_metrics": "validation"}.get(title, title) + ": same" * (not pairs)]
        )
        rows += [[f"  {key}", *_cells(old, new, "metrics" in title)] for key, (old, new) in pairs.items()]
    print_rows(rows)
    print(f"\nFiles: {', '.join(files) or 'the same'}.")
    if not same_splits:
        print("The figures may come from different images, so part of a change can be the data's.")


def _cells(first: Any, second: Any, is_metric: bool) -> list[str]:
    if not is_metric:
        return [show(first), show(second)]
    change = [] if None in (first, second) else [f"{second - first:+.4f}"]
    return ["-" if value is None else f"{value:.4f}" for value in (first, second)] + change


def _paired(first: dict[str, Any], second: dict[str, Any]) -> dict[str, list[Any]]:
    return {key: [first.get(key), second.get(key)] for key in first | second}


def _differing(first: dict[str, Any], second: dict[str, Any]) -> dict[str, list[Any]]:
    return {key: pair for key, pair in _paired(first, second).items() if pair[0] != pair[1]}


def _made_with(run: Run, workspace: Workspace) -> dict[str, str | None]:
    folder = run.artifact("ingest", workspace)
    lineage = Lineage.load(folder) if folder.exists() else None
    versions = {"convpipe's code": lineage.code, **lineage.libraries} if lineage else {}
    return {"started from": run.parent or run.files.get(str(run.config.model.weights)), **versions}


def _data(run: Run, workspace: Workspace) -> dict[str, Any]:
    path = run.artifact("validate", workspace) / SUMMARY
    data = read_json(path, Summary).result["data"] if path.exists() else {}
    return {"classes": data.get("classes"), **data.get("examples", {})}
