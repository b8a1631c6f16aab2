from typing import Annotated

import typer
import yaml

from convpipe.components.tasks import task_named
from convpipe.components.terminal.options import JsonOption, NoPushOption, SetOption, TargetArgument, WorkspaceOption
from convpipe.components.terminal.output import print_rows
from convpipe.components.terminal.progress import printable
from convpipe.pipeline import api
from convpipe.pipeline.cli.run import print_outcome
from convpipe.pipeline.config import parse_overrides
from convpipe.pipeline.differences import describe_settings
from convpipe.pipeline.tuning.search import UNCHANGED, Tuned


def tune(
    target: TargetArgument,
    trials: Annotated[int | None, typer.Option(metavar="N", help="So many trials, the defaults included.")] = None,
    minutes: Annotated[float | None, typer.Option(metavar="M", help="Trials for about so long.")] = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    no_push: NoPushOption = False,
    as_json: JsonOption = False,
) -> None:
    """Search for better settings on the validation split. Only the best trial is tested, and sent to the gate."""
    overrides = parse_overrides(assignments or [])
    print_outcome(lambda: api.tune(target, trials, minutes, overrides, workspace, not no_push), as_json, _print_search)


def _print_search(result: Tuned) -> None:
    rows = [
        ["trial", "status", f"validation {task_named(result.task).evaluator.metrics.monitor}", "seconds", "settings"]
    ]
    for one in result.trials:
        value = "-" if one["value"] is None else f"{one['value']:.4f}"
        status = "best" if one["is_best"] else one["status"]
        rows.append(
            [
                str(one["number"]),
                status,
                value,
                f"{one['seconds']:.0f}",
                describe_settings(one["settings"]) or UNCHANGED,
            ]
        )
    print()
    print_rows(rows)
    config = yaml.safe_dump(result.config, default_flow_style=None, sort_keys=False, allow_unicode=True, width=110)
    print(printable(f"\n# The best trial's config, for `convpipe run`\n{config}"), end="")
