"""One worker's process. It reads its orders on standard input, and reports in lines of JSON on standard output."""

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

from components import progress
from components.errors import ConvpipeError, InputError
from components.files import write_json
from components.runtime import silenced_stderr, start_tensorflow
from components.stages.job import SUMMARY
from pipeline.calls import call_stage
from pipeline.cluster.loopback import confine
from pipeline.cluster.places import scheduled_place
from pipeline.cluster.supervisor import JOINED, RESUME, Orders
from pipeline.keys import lineages
from pipeline.stages import stage_named
from pipeline.workspace import Workspace


def main() -> None:
    reports = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints is no report
    orders = TypeAdapter(Orders).validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_the_supervisor, daemon=True).start()
    status = 0
    try:
        _train(orders, reports)
    except ConvpipeError as error:
        print(json.dumps({"error": str(error)}), file=reports)
        status = error.exit_status
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stderr.flush()
    os._exit(status)  # TensorFlow's own shutdown waits for the other workers


def _train(orders: Orders, reports: IO[str]) -> None:
    start_tensorflow()
    import tensorflow as tf

    from components.training.hardware import team_for

    run = orders.run
    if (place := scheduled_place()) and all(address.startswith(("127.", "localhost:")) for address in place.addresses):
        threading.Thread(
            target=confine, args=[int(place.addresses[place.rank].rpartition(":")[2])], daemon=True
        ).start()
    lost = tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError
    try:
        with silenced_stderr():
            team = team_for(run.device, run.config.cluster.devices, orders.is_worker)
        keys = {str(key) for (key,) in team.gather([np.array(lineages(run)["train"].key)])}
        if len(keys) > 1:
            raise InputError(
                "The workers see different data, settings or versions. Freeze one run with `convpipe stage`."
            )
        print(json.dumps({JOINED: True}), file=reports)
        progress.console.quiet = not team.is_chief
        summary = call_stage(stage_named("train"), run, Workspace(orders.workspace), orders.output, orders.is_worker)
        if team.is_chief:
            write_json(orders.output / SUMMARY, summary)
        with suppress(*lost):  # another may have left already
            team.agree(0)  # nobody leaves while the chief is writing
        time.sleep(team.is_chief * orders.is_worker)  # the others would take its end for a failure
    except lost as error:
        raise ConvpipeError(f"The connection to another worker was lost; its log has the cause. {RESUME}") from error


def _end_with_the_supervisor() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main()
