"""One worker's process. It reads its job on standard input, and reports in lines of JSON on standard output."""

import json
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import IO

import numpy as np
from pydantic import TypeAdapter

from convpipe.components.errors import ConvpipeError, InputError
from convpipe.components.files import write_json
from convpipe.components.runtime.startup import silenced_stderr, start_tensorflow
from convpipe.components.stages.job import SUMMARY
from convpipe.components.terminal import progress
from convpipe.pipeline.calls import call_stage
from convpipe.pipeline.cluster.loopback import confine
from convpipe.pipeline.cluster.places import scheduled_place
from convpipe.pipeline.cluster.supervisor import JOINED, RESUME, WorkerJob
from convpipe.pipeline.keys import lineages
from convpipe.pipeline.stages import stage_named
from convpipe.pipeline.workspace import Workspace


def main() -> None:
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints is no report
    job = TypeAdapter(WorkerJob).validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_the_supervisor, daemon=True).start()
    status = 0
    try:
        _train(job, reports)
    except ConvpipeError as error:
        print(json.dumps({"error": str(error)}), file=reports)
        status = error.exit_status
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stderr.flush()
    os._exit(status)  # TensorFlow's own shutdown waits for the other workers


def _train(job: WorkerJob, reports: IO[str]) -> None:
    start_tensorflow()
    import tensorflow as tf

    from convpipe.components.training.hardware import distribution_for

    run, workspace = job.run, Workspace(job.workspace)
    if (place := scheduled_place()) and all(address.startswith(("127.", "localhost:")) for address in place.addresses):
        threading.Thread(
            target=confine, args=[int(place.addresses[place.rank].rpartition(":")[2])], daemon=True
        ).start()
    lost = tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError
    try:
        with silenced_stderr():
            dist = distribution_for(run.device, run.config.cluster.devices, job.is_worker)
        keys = {str(key) for (key,) in dist.gather([np.array(lineages(run, workspace)["train"].key)])}
        if len(keys) > 1:
            raise InputError(
                "The workers see different data, settings or versions. Freeze one run with `convpipe stage`."
            )
        print(json.dumps({JOINED: True}), file=reports)
        progress.console.quiet = not dist.is_chief
        summary = call_stage(stage_named("train"), run, workspace, job.output, job.is_worker)
        if dist.is_chief:
            write_json(job.output / SUMMARY, summary)
        with suppress(*lost):  # another may have left already
            dist.barrier()  # nobody leaves while the chief is writing
        if dist.is_chief and job.is_worker:
            time.sleep(1)  # the chief leaves last, or the others would take its end for a failure
    except lost as error:
        raise ConvpipeError(f"The connection to another worker was lost; its log has the cause. {RESUME}") from error


def _end_with_the_supervisor() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main()
