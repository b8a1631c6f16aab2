"""A Kubeflow pipeline. Its steps cannot find each other, so all workers of the training share one pod."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kfp import compiler, dsl, kubernetes

from convpipe.pipeline.targets.steps import Steps

RETRIES = 3


def convpipe_stage(arguments: str, run: str):  # type: ignore[no-untyped-def]  # kfp takes "-> None" for an output
    import json
    import subprocess
    import sys

    subprocess.run([sys.executable, "-m", "convpipe", *json.loads(arguments), "--run", run], check=True)


def render(steps: Steps) -> str:
    def pipeline():  # type: ignore[no-untyped-def]
        before: Any = None
        for step in steps.in_order():
            component = dsl.component(convpipe_stage, base_image=steps.image(step), install_kfp_package=False)
            # Without "$", the user's text cannot look like one of Kubeflow's placeholders.
            task = component(
                arguments=json.dumps(step.arguments).replace("$", r"\u0024"), run=dsl.PIPELINE_JOB_ID_PLACEHOLDER
            )
            task.set_display_name(step.name).set_caching_options(False)  # it cannot see the files change; we can
            kubernetes.mount_pvc(task, steps.cluster.volume, str(steps.mount()))
            _resources(task, steps, step.gpus * step.workers, step.workers)
            if step.name == "train":
                task.set_retry(RETRIES)
            before = task.after(before) if before else task

    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "pipeline.yaml"
        compiler.Compiler().compile(dsl.pipeline(pipeline, name=steps.name), str(path))
        text = path.read_text("utf-8")
    return _recurring(steps) + text if steps.cron else text


def _resources(task: Any, steps: Steps, gpus: int, workers: int) -> None:
    if gpus:
        task.set_accelerator_type("nvidia.com/gpu").set_accelerator_limit(gpus)
    if steps.cluster.cpus:
        task.set_cpu_request(str(steps.cluster.cpus * workers))
    if steps.cluster.memory_gib:
        task.set_memory_request(f"{steps.cluster.memory_gib * workers}Gi")
    if steps.cluster.secret:
        keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")  # Kubeflow cannot take all of a secret's keys
        kubernetes.use_secret_as_env(task, steps.cluster.secret, {key: key for key in keys})


def _recurring(steps: Steps) -> str:
    """A recurring run is no part of a pipeline's file. Kubeflow's cron starts with the seconds."""
    return (
        f"# To repeat it: kfp recurring-run create --job-name {steps.name} --experiment-name {steps.name} "
        f"--pipeline-package-path THIS_FILE --cron-expression '0 {steps.cron}' --max-concurrency 1 --no-catchup\n"
    )
