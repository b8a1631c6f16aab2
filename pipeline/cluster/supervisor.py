"""Starting this machine's workers, and ending them all when one ends badly.

Workers are always processes of their own: TensorFlow must learn of a cluster before it does any other work.
"""

import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from convpipe.components.errors import ConvpipeError, InputError, Preempted
from convpipe.components.files import to_json
from convpipe.components.runtime.devices import cores, gpu_ids
from convpipe.components.training.preemption import noticing_sigterm
from convpipe.pipeline.cluster.places import Place, scheduled_place
from convpipe.pipeline.runs import Run
from convpipe.pipeline.workspace import Workspace

JOINED = "joined"
SAVING_SECONDS = 25  # Kubernetes and Slurm both allow 30 after SIGTERM
ERRORS = {error.exit_status: error for error in (InputError, Preempted)}
RESUME = "The same command goes on from the last checkpoint, with any number of workers."


@dataclass(frozen=True)
class WorkerJob:
    run: Run
    workspace: Path
    output: Path
    is_worker: bool


def needs_workers(run: Run) -> bool:
    return scheduled_place() is not None or run.config.cluster.workers > 1 or run.config.cluster.devices > 1


def supervise(run: Run, workspace: Workspace, output: Path) -> None:
    """Run the workers until the train stage has filled `output`."""
    scheduled = scheduled_place()
    places = [scheduled] if scheduled else _local_places(run.config.cluster.workers)
    job = to_json(WorkerJob(run, workspace.root, output, len(places[0].addresses) > 1))
    events: queue.SimpleQueue[tuple[int, object]] = queue.SimpleQueue()
    with ExitStack() as stack:
        asked_to_stop, processes = stack.enter_context(noticing_sigterm()), {}
        for place, environment in zip(places, _environments(places, run.device, scheduled is not None), strict=True):
            command = [sys.executable, "-P", "-m", "convpipe.pipeline.cluster.worker"]
            # In its own session, so that Ctrl-C reaches only us. If we are killed, its input ends, and so does it.
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen(command, env=environment, start_new_session=True, **pipes))  # type: ignore[call-overload]
            stack.callback(process.kill)
            processes[place.rank] = process
            threading.Thread(target=_relay, args=(place.rank, process, job, events), daemon=True).start()
        _watch(processes, events, asked_to_stop, run.config.cluster.start_seconds)


def _watch(
    processes: dict[int, subprocess.Popen],
    events: queue.SimpleQueue,
    asked_to_stop: threading.Event,
    start_seconds: float,
) -> None:
    joining, running, preempted = set(processes), set(processes), None
    start, stop_by = time.monotonic(), None
    while running:
        if asked_to_stop.is_set() and stop_by is None:
            stop_by = time.monotonic() + SAVING_SECONDS
            for process in processes.values():
                process.terminate()
        if stop_by and time.monotonic() > stop_by:
            break
        if joining and time.monotonic() - start > start_seconds:
            raise ConvpipeError(
                f"Not all workers joined within {start_seconds:g} s. Check that each was started and can reach the "
                "others' ports, or raise cluster.start_seconds."
            )
        with suppress(queue.Empty):
            rank, event = events.get(timeout=0.2)
            if event == JOINED:
                joining.discard(rank)
                continue
            running.discard(rank)
            status, message = event
            if status == Preempted.exit_status:
                preempted, stop_by = message, stop_by or time.monotonic() + SAVING_SECONDS
            elif status and not stop_by:
                died = f"Worker {rank} died ({f'signal {-status}' if status < 0 else f'status {status}'}). {RESUME}"
                raise ERRORS.get(status, ConvpipeError)(message or died)
    if stop_by:
        raise Preempted(preempted or f"Stopped by SIGTERM. {RESUME}")


def _relay(rank: int, process: subprocess.Popen, job: bytes, events: queue.SimpleQueue) -> None:
    assert process.stdin and process.stdout
    message = None
    with suppress(OSError, ValueError):  # it died, or we have closed its pipes
        process.stdin.write(job + b"\n")
        process.stdin.flush()
        for line in process.stdout:
            said = json.loads(line)
            message = said.get("error")
            if said.get(JOINED):
                events.put((rank, JOINED))
    events.put((rank, (process.wait(), message)))


def _local_places(count: int) -> list[Place]:
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
    return [Place([f"127.0.0.1:{port}" for port in ports], rank) for rank in range(count)]


def _environments(places: list[Place], device: str, is_scheduled: bool) -> list[dict[str, str]]:
    """Local workers share out the machine. A scheduler has done that already."""
    count, gpus, shares = len(places), gpu_ids() if device == "gpu" else [], []
    if device == "gpu" and count > 1 and (not gpus or len(gpus) % count):
        raise InputError(f"cluster.workers: {count} cannot share {len(gpus)} GPUs evenly. One worker uses them all.")
    for number, place in enumerate(places):
        own = {"TF_CONFIG": place.tf_config()} | ({"CUDA_VISIBLE_DEVICES": "-1"} if device == "cpu" else {})
        if count > 1 and not is_scheduled:
            own |= dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"), str(max(1, cores() // count)))
            own |= {"CUDA_VISIBLE_DEVICES": ",".join(gpus[number::count])} if gpus else {}
        shares.append(os.environ | own)
    return shares
