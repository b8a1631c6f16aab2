"""A shell script that submits one job a stage, each after the one before."""

import shlex
import sys

from convpipe.pipeline.targets.steps import Step, Steps

HEAD = """\
#!/bin/sh
# Run this with sh or sbatch. It submits a job for each stage and prints their ids. A failed job cancels the rest.
{schedule}set -eu
# Inside a job these describe that job, and srun stops where they clash with the jobs that are submitted here.
unset $(env | sed -nE 's/^(SLURM_(MEM|CPU|GPU|GRES|TRES|NTASKS|NPROCS)[A-Z_]*)=.*/\\1/p')
export CONVPIPE_RUN="slurm-$(date +%s)-$$"
logs={logs}
mkdir -p "$logs"
after=
submit() {{
    name=$1
    shift
    job=$(sbatch --parsable --job-name="{name}-$name" --output="$logs/%j-$name.log" --open-mode=append --requeue \\
        --export=ALL ${{after:+--dependency=afterok:$after --kill-on-invalid-dep=yes}} "$@")
    after=${{job%%;*}}
    echo "$name $after"
}}
"""


def render(steps: Steps) -> str:
    schedule = (
        f"# To repeat it, add this to `scrontab -e`: {steps.cron} sh /path/of/this/script\n" if steps.cron else ""
    )
    head = HEAD.format(schedule=schedule, logs=shlex.quote(str(steps.workspace.root / "logs")), name=steps.name)
    return head + "".join(_line(step, steps) for step in steps.in_order())


def _line(step: Step, steps: Steps) -> str:
    cluster = steps.cluster
    options = [f"--ntasks={step.workers}", *cluster.slurm_options]
    options += ["--ntasks-per-node=1", f"--gpus-per-node={step.gpus}"] if step.gpus else []
    options += [f"--cpus-per-task={cluster.cpus}"] if cluster.cpus else []
    if cluster.memory_gib:  # --mem is for a node, which several workers may share
        is_alone = step.gpus or step.workers == 1
        each_cpu = -(-1024 * cluster.memory_gib // (cluster.cpus or 1))
        options.append(f"--mem={cluster.memory_gib}G" if is_alone else f"--mem-per-cpu={each_cpu}M")
    # srun also hands SIGTERM to a single task. Some releases do not pass --cpus-per-task on to it.
    srun = ["srun", "--kill-on-bad-exit", *(option for option in options if option.startswith("--cpus-per-task"))]
    command = shlex.join([*srun, sys.executable, "-P", "-m", "convpipe", *step.arguments]) + ' --run "$CONVPIPE_RUN"'
    return f"submit {step.name} {shlex.join([*options, f'--wrap={command}'])}\n"
