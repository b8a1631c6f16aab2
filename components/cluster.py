"""The `cluster` section of the config. It says where a run is done, not what it makes, so it enters no key."""

from typing import Annotated

from pydantic import Field

from components.settings import Settings

Word = Annotated[str, Field(pattern=r"^[\w./:@+-]+$")]


class ClusterSettings(Settings):
    workers: int = Field(1, ge=1, le=1024)
    devices: int = Field(1, ge=1, le=64)  # logical CPU devices of each worker, to try mirroring without GPUs
    start_seconds: float = Field(300, gt=0)  # for all workers to join
    runner: str | None = None  # Beam's, for ingest
    runner_options: dict[str, str] = Field(default_factory=dict)

    # For `convpipe compile`:
    gpus: int = Field(0, ge=0)  # of each worker
    cpus: int | None = Field(None, gt=0)
    memory_gib: int | None = Field(None, gt=0)
    image: Word = "convpipe:latest"
    gpu_image: Word = "convpipe:gpu"
    volume: Word = "convpipe"  # a PersistentVolumeClaim
    mount: str | None = Field(None, pattern="^/")
    secret: Word | None = None  # its keys become environment variables
    slurm_options: list[str] = Field(default_factory=list)  # for every sbatch
