"""The `cluster` section of the config. It says where a run is done, not what it makes, so it enters no key."""

from typing import Annotated

from pydantic import Field

from convpipe.components.settings import Settings

Word = Annotated[str, Field(pattern=r"^[\w./:@+-]+$")]


class ClusterSettings(Settings):
    workers: int = Field(1, ge=1, le=1024)
    """Training processes; see [Clusters](clusters.md)."""
    devices: int = Field(1, ge=1, le=64)
    """Logical CPU devices of each worker, to try mirroring without GPUs."""
    loaders: int | None = Field(None, ge=0, le=256)
    """Processes that read and augment for each worker; 0 means threads. Default: by its cores on a GPU, else 0."""
    start_seconds: float = Field(300, gt=0)
    """The time that all workers have to join."""
    runner: str | None = None
    """The Beam runner of ingest. Default: threads."""
    runner_options: dict[str, str] = Field(default_factory=dict)
    """That runner's options."""
    gpus: int = Field(0, ge=0)
    """For `compile`, as are all below: the GPUs that each worker asks for."""
    cpus: int | None = Field(None, gt=0)
    """The cores that each worker asks for."""
    memory_gib: int | None = Field(None, gt=0)
    """The memory that each worker asks for."""
    image: Word = "convpipe:latest"
    """The container image."""
    gpu_image: Word = "convpipe:gpu"
    """The container image of workers with GPUs."""
    volume: Word = "convpipe"
    """The shared volume's PersistentVolumeClaim."""
    mount: str | None = Field(None, pattern="^/")
    """Where that is mounted. Default: the folder that holds all paths."""
    secret: Word | None = None
    """A Kubernetes secret whose keys become environment variables; Kubeflow takes only the two of AWS."""
    slurm_options: list[str] = Field(default_factory=list)
    """For every `sbatch`."""
