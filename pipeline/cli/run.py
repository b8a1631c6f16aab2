from collections import Counter
from collections.abc import Callable
from typing import Annotated, TypeVar

import typer

from convpipe.components.errors import Refused
from convpipe.components.tasks import task_named
from convpipe.components.terminal import progress
from convpipe.components.terminal.options import JsonOption, NoPushOption, SetOption, TargetArgument, WorkspaceOption
from convpipe.components.terminal.output import print_facts, print_json
from convpipe.pipeline import api
from convpipe.pipeline.config import parse_overrides
from convpipe.pipeline.result import Result

R = TypeVar("R", bound=Result)


def run(
    target: TargetArgument,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    until: Annotated[str | None, typer.Option(metavar="STAGE", help="Stop after this stage.")] = None,
    no_push: NoPushOption = False,
    as_json: JsonOption = False,
) -> None:
    """Train, evaluate, export and push a model. Only what changed is run again."""
    print_outcome(lambda: api.run(target, parse_overrides(assignments or []), workspace, until, not no_push), as_json)


def print_outcome(work: Callable[[], R], as_json: bool, more: Callable[[R], None] | None = None) -> None:
    """A run that the gate refuses is printed too. `more` adds to the text."""

    def show(result: R) -> None:
        if more and not as_json:
            more(result)
        print_result(result, as_json)

    try:
        show(work())
    except Refused as refusal:
        show(refusal.result)
        raise
    except KeyboardInterrupt:
        progress.say("Interrupted. The same command goes on from the last checkpoint.")
        raise


def print_result(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
        return
    if not result.stages:  # a worker that is not the chief
        return
    figures = {
        f"test {name}": result.metrics[name]
        for name in task_named(result.task).evaluator.metrics.headline
        if result.metrics
    }
    kinds = Counter(finding["kind"] for finding in (result.data or {}).get("findings", []))
    findings = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items()) or None
    print()
    print_facts(figures | {"findings": findings, "report": result.report, "model": result.pushed or result.export})
