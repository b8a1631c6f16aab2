"""This process's place among the workers that a scheduler has started, from TF_CONFIG or Slurm's variables."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

from convpipe.components.errors import InputError

SLURM_PORTS = range(20_000, 32_000, 64)  # a stretch for each job, below those that the system hands out


@dataclass(frozen=True)
class Place:
    addresses: list[str]  # of all workers; the first is the chief
    rank: int

    def tf_config(self) -> str:
        return json.dumps({"cluster": {"worker": self.addresses}, "task": {"type": "worker", "index": self.rank}})


def scheduled_place() -> Place | None:
    """None, if it is alone."""
    place = _from_tf_config() if os.environ.get("TF_CONFIG") else _from_slurm()
    return place if place and len(place.addresses) > 1 else None


def is_chief() -> bool:
    place = scheduled_place()
    return place is None or place.rank == 0


def _from_tf_config() -> Place | None:
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        if not config.get("cluster"):
            return None
        chief, workers = (config["cluster"].get(role, []) for role in ("chief", "worker"))
        place = Place(
            [*chief, *workers],
            {"chief": 0, "worker": len(chief)}[config["task"]["type"]] + int(config["task"]["index"]),
        )
        if config["cluster"].keys() - {"chief", "worker"} or not 0 <= place.rank < len(place.addresses):
            raise ValueError("it has other roles, or the index is not in the cluster")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        example = Place(["host1:2222", "host2:2222"], 0).tf_config()
        raise InputError(f"TF_CONFIG cannot be used ({error}). Write it as {example}, or unset it.") from error
    return place


def _from_slurm() -> Place | None:
    """Only srun sets a step's variables; a batch script that has asked for many tasks is still one process."""
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) < 2:
        return None
    hosts = _hosts(os.environ["SLURM_STEP_NODELIST"])
    repeats = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ["SLURM_STEP_TASKS_PER_NODE"])  # such as 2(x3),1
    counts = [int(count) for count, times in repeats for _ in range(int(times or 1))]
    first = SLURM_PORTS[
        (int(os.environ["SLURM_JOB_ID"]) * 7 + int(os.environ.get("SLURM_STEP_ID", 0))) % len(SLURM_PORTS)
    ]
    addresses = [f"{host}:{first + local}" for host, count in zip(hosts, counts, strict=True) for local in range(count)]
    # By node, not by SLURM_PROCID, which follows the distribution that srun was given.
    return Place(addresses, sum(counts[: int(os.environ["SLURM_NODEID"])]) + int(os.environ["SLURM_LOCALID"]))


def _hosts(nodes: str) -> list[str]:
    """Slurm's own program expands a list such as gpu[01-04,7]."""
    if "[" not in nodes:
        return nodes.split(",")
    return subprocess.run(
        ["scontrol", "show", "hostnames", nodes], capture_output=True, text=True, check=True
    ).stdout.split()
