"""The schedulers that a config compiles to. Each module has `render(steps) -> str`."""

TARGETS = {name: f"convpipe.pipeline.targets.{name}" for name in ("kubeflow", "kubernetes", "slurm")}
