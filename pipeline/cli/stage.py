import re
from dataclasses import replace
from typing import Annotated

import typer

from convpipe.components.errors import InputError, Refused
from convpipe.components.settings.yaml_text import parse_yaml
from convpipe.components.terminal.options import JsonOption, SetOption, WorkspaceOption
from convpipe.components.terminal.output import print_facts, print_json
from convpipe.pipeline.cli.run import print_result
from convpipe.pipeline.config import load_config, parse_overrides
from convpipe.pipeline.freeze import freeze
from convpipe.pipeline.runner import check_earlier_stages, execute
from convpipe.pipeline.runs import Run, find_run, newest_first
from convpipe.pipeline.stages import STAGES, stage_named
from convpipe.pipeline.workspace import Workspace


def stage(
    name: Annotated[str, typer.Argument(metavar="NAME", help="`freeze`, and then each stage in turn.")],
    label: Annotated[str, typer.Option("--run", metavar="ID", help="A run's id. To `freeze`, any new name.")],
    config: Annotated[str | None, typer.Option(metavar="TARGET", help="To `freeze`: a config, data, or JSON.")] = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Do one stage of a frozen run, as the steps of `convpipe compile` do."""
    if (name == "freeze") != (config is not None) or (assignments and not config):
        raise InputError(
            "`convpipe stage freeze` takes --config and --set. The stages take neither: their run is frozen."
        )
    with Workspace.open(workspace) as place:
        if config:
            (print_json if as_json else print_facts)({"run": _frozen(config, assignments or [], label, place).id})
            return
        one, run = stage_named(name), _labelled(label, place) or find_run(label, place)
        place.create()
        run.stages = run.stages[: STAGES.index(one)]
        check_earlier_stages(run, STAGES.index(one), place)
        try:
            result = execute(run, (one,), place, is_whole=one is STAGES[-1])
        except Refused as refusal:
            print_result(refusal.result, as_json)
            raise
    if as_json or one is STAGES[-1]:
        print_result(result, as_json)


def _frozen(config: str, assignments: list[str], label: str, workspace: Workspace) -> Run:
    """A step that is tried again finds the run that it made."""
    if not re.fullmatch(r"[\w-]{1,100}", label, re.ASCII):
        raise InputError("--run: use up to 100 letters, digits, hyphens and underscores.")
    target = parse_yaml(config, "--config") if config.startswith("{") else config
    wanted = freeze(load_config(target, parse_overrides(assignments)), workspace)
    run = _labelled(label, workspace) or replace(wanted, id=f"{wanted.id}-{label}")
    if run.config != wanted.config:
        raise InputError(f"--run {label}: the run {run.id} has that name, and another config. Choose a new name.")
    run.save(workspace)
    return run


def _labelled(label: str, workspace: Workspace) -> Run | None:
    return next((run for run in newest_first(workspace) if run.id.split("-", 3)[3:] == [label]), None)
