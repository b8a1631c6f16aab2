from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer

from convpipe.components.errors import InputError
from convpipe.components.files import write_packed
from convpipe.components.runtime.extras import require_extra
from convpipe.components.terminal import progress
from convpipe.components.terminal.options import SetOption, WorkspaceOption
from convpipe.pipeline.config import load_config, parse_overrides
from convpipe.pipeline.schedule.timetable import Timetable
from convpipe.pipeline.targets import TARGETS
from convpipe.pipeline.targets.steps import Steps
from convpipe.pipeline.workspace import Workspace


def compile(
    target: Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML config, or data.")],
    to: Literal["kubeflow", "kubernetes", "slurm"] = typer.Option(),
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: print it.")] = None,
    every: Annotated[str | None, typer.Option(metavar="TIME", help="Repeat it, such as every 6h.")] = None,
    cron: Annotated[str | None, typer.Option(metavar="EXPR", help="Repeat it, such as at '0 3 * * *'.")] = None,
    assignments: SetOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Write a config as a job for a cluster, with one step a stage. Its paths must be those of the cluster."""
    config = load_config(target, parse_overrides(assignments or []))
    if config.push.override:
        raise InputError(
            "push.override would lift the gate for every run of this job. Give it once, to `convpipe run`."
        )
    if config.train.device == "gpu" and not config.cluster.gpus:
        raise InputError("train.device is gpu, so say with cluster.gpus how many each worker gets.")
    if output and (output.is_dir() or output.resolve() == Path(target).resolve()):
        raise InputError(f"--output {output}: it is a folder, or the config itself. Choose another file.")
    if to == "kubeflow":
        require_extra("kubeflow", "compile --to kubeflow")
    steps = Steps(
        config, Workspace.open(workspace), Timetable.parse(every, cron).as_plain_cron() if every or cron else None
    )
    for path in steps.paths() if to != "slurm" else ():
        if not path.is_relative_to(steps.mount()):
            progress.say(
                f"{path} is not on the volume at {steps.mount()}. Move it there, or set cluster.mount.", "yellow"
            )
    text = import_module(TARGETS[to]).render(steps)
    if output:
        write_packed(output, text.encode())
    else:
        print(text, end="")
