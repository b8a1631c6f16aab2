from typing import Annotated, Any

import typer

from convpipe.components.data.examples import content_id
from convpipe.components.files import read_json
from convpipe.components.stages.job import SUMMARY, Summary
from convpipe.components.terminal.options import JsonOption, WorkspaceOption
from convpipe.components.terminal.output import print_json, print_rows
from convpipe.pipeline.artifacts import Lineage
from convpipe.pipeline.reasons import file_changes, show
from convpipe.pipeline.runs import Run, find_run
from convpipe.pipeline.workspace import Workspace

RunArgument = Annotated[str, typer.Argument(help="A run's id, or its last characters.")]


def compare(a: RunArgument, b: RunArgument, workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Show how two runs differ in config, data and metrics. Choose between them by the validation figures."""
    place = Workspace.open(workspace)
    first, second = runs = find_run(a, place), find_run(b, place)
    made = first.made_with(place), second.made_with(place)
    shared = [stage for stage in made[0] if stage in made[1]]
    origins = [_origin(run, [own[stage] for stage in shared]) for run, own in zip(runs, made, strict=True)]
    parts = {
        "config": _differing(first.settings() | origins[0], second.settings() | origins[1]),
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
            [{"metrics": "test", "validation_metrics": "validation"}.get(title, title) + ("" if pairs else ": same")]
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


def _origin(run: Run, lineages: list[Lineage]) -> dict[str, str | None]:
    code = content_id("".join(lineage.code for lineage in lineages).encode())[:12]
    libraries = {name: version for lineage in lineages for name, version in lineage.libraries.items()}
    start = run.parent or run.files.get(str(run.config.model.weights))
    return {"started from": start, "convpipe's code": code, **libraries}


def _data(run: Run, workspace: Workspace) -> dict[str, Any]:
    path = run.artifact("validate", workspace) / SUMMARY
    data = read_json(path, Summary).result["data"] if path.exists() else {}
    return {"classes": data.get("classes"), **data.get("examples", {})}
