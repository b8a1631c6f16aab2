from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from convpipe.components.data.examples import content_id
from convpipe.components.figures.blocks import Block, PictureGrid, table
from convpipe.components.report.page import Page
from convpipe.components.tasks import task_named
from convpipe.components.terminal.options import JsonOption, WorkspaceOption
from convpipe.components.terminal.output import print_json, print_rows
from convpipe.pipeline.differences import Columns, differences
from convpipe.pipeline.reasons import file_changes, show
from convpipe.pipeline.runs import Run, find_run
from convpipe.pipeline.workspace import Workspace

TITLES = {"metrics": "test", "validation_metrics": "validation"}
OTHER_SPLITS = "The figures may come from different data, so part of a change can be the data's."


def compare(
    ids: Annotated[list[str], typer.Argument(metavar="RUN...", help="The runs' ids, or their last characters.")],
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how runs differ in config, data and metrics, and draw their curves. Choose by the validation figures."""
    place = Workspace.open(workspace)
    runs = [find_run(one, place) for one in ids]
    parts, (first, last) = differences(runs, place), (runs[0].listing, runs[-1].listing)
    files = file_changes(place, first, last) if first != last else []
    same_splits, report = len({run.key_of("validate") for run in runs}) == 1, None
    with suppress(OSError):  # a read-only workspace does without
        report = str(_write_page(runs, parts, None if same_splits else OTHER_SPLITS, place))
    if as_json:
        print_json(
            {"runs": [run.id for run in runs], "files": files, "same_splits": same_splits, **parts, "report": report}
        )
        return
    rows = [["", *(run.id for run in runs), *["change"] * (len(runs) == 2)]]
    for name, columns in parts.items():
        rows.append([TITLES.get(name, name) + ("" if columns else ": same")])
        rows += [[f"  {key}", *_cells(values, name in TITLES)] for key, values in columns.items()]
    print_rows(rows)
    print(f"\nFiles, from the first run to the last: {', '.join(files) or 'the same'}.")
    if not same_splits:
        print(OTHER_SPLITS)
    if report:
        print(f"Curves: {report}")


def _cells(values: list[Any], is_metric: bool) -> list[str]:
    if not is_metric:
        return list(map(show, values))
    change = [f"{values[1] - values[0]:+.4f}"] if len(values) == 2 and None not in values else []
    return ["-" if value is None else f"{value:.4f}" for value in values] + change


def _write_page(runs: list[Run], parts: dict[str, Columns], warning: str | None, workspace: Workspace) -> Path:
    from convpipe.components.figures import charts

    names = [run.id[-6:] if sum(other.id[-6:] == run.id[-6:] for other in runs) == 1 else run.id for run in runs]
    histories = {name: history for name, run in zip(names, runs, strict=True) if (history := run.history(workspace))}
    metrics = dict.fromkeys(
        name for run in runs for name in task_named(str(run.config.task)).evaluator.metrics.headline
    )
    curves = {
        f"validation {metric}": {name: one.metric_curve(metric) for name, one in histories.items()}
        for metric in metrics
    }
    curves["training loss"] = {name: one.loss_curve() for name, one in histories.items()}
    pictures = [charts.lines(series, "step", title) for title, series in curves.items() if series]
    tables: list[Block] = [
        table(
            TITLES.get(name, name),
            ["", *names],
            [[key, *_cells(own, name in TITLES)[: len(runs)]] for key, own in columns.items()],
        )
        for name, columns in parts.items()
    ]
    caption = "A frozen network takes no steps, so it is one dot."
    sections: dict[str, list[Block]] = {
        "Curves": [PictureGrid("By step", pictures, caption, charts.WIDTH)],
        "Differences": tables,
    }
    path = workspace.root / "comparisons" / f"{content_id(repr([run.id for run in runs]).encode())[:12]}.html"
    Page(f"{len(runs)} runs", ", ".join(run.id for run in runs), sections, warning=warning).write(path)
    return path
