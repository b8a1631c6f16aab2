"""Calling a function on each of some items, on an Apache Beam runner."""

from collections.abc import Callable, Sequence
from typing import Any

from convpipe.components.errors import ConvpipeError, InputError
from convpipe.components.runtime.devices import cores
from convpipe.components.runtime.extras import require_extra
from convpipe.components.runtime.startup import quiet_logging
from convpipe.components.settings.cluster import ClusterSettings


def beam_map(function: Callable[[Any], None], items: Sequence[Any], cluster: ClusterSettings) -> None:
    """The function writes its own files, since Beam's sinks do not work on every runner."""
    if cluster.runner is None and len(items) == 1:  # nothing to spread, and Beam takes seconds to start
        function(items[0])
        return
    with quiet_logging():
        import apache_beam as beam
        from apache_beam.options.pipeline_options import PipelineOptions

        flags = [
            f"--{name.lstrip('-')}" + (f"={value}" if value else "") for name, value in cluster.runner_options.items()
        ]
        if cluster.runner is None:  # threads suffice, since Pillow releases the GIL
            flags = [
                "--direct_running_mode=multi_threading",
                f"--direct_num_workers={min(cores(), len(items))}",
                *flags,
            ]
        elif "dask" in cluster.runner.lower() and not any("partition" in flag for flag in flags):
            flags.append("--dask_partition_size=1")  # by default, the first 128 items would all go to one worker
        pipeline = beam.Pipeline(_runner(cluster.runner), PipelineOptions(flags))
        _ = pipeline | beam.Create(items) | beam.Map(function)
        try:
            pipeline.run().wait_until_finish()
        except OSError as error:
            if cluster.runner is None:
                raise
            raise ConvpipeError(
                f"The runner {cluster.runner} failed: {error}. Check that it is up, and that its workers have "
                "convpipe and see the data and the workspace at the same paths."
            ) from error


def _runner(name: str | None) -> Any:
    from apache_beam.runners import create_runner
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    plain = (name or "direct").lower().removesuffix("runner")
    if plain == "direct":  # Beam's own of that name would first try to download another
        return FnApiRunner()
    if plain == "dask":
        require_extra("dask", "The Dask runner")
        name = "apache_beam.runners.dask.dask_runner.DaskRunner"
    try:
        return create_runner(str(name))
    except (ValueError, ImportError, AttributeError) as error:
        raise InputError(f"The Beam runner '{name}' cannot be used: {error}") from error
