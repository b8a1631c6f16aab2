"""What the server tells Prometheus."""

import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from convpipe.components.errors import InputError
from convpipe.components.server.repository import ModelRepository
from convpipe.components.tasks.base.profile import SCORE_BINS, Profile

Endpoint = Callable[[Request], Awaitable[Response]]


class ServerMetrics:
    def __init__(self, repository: ModelRepository) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("convpipe_requests", "Prediction requests, by status.", ["code"], registry=registry)
        self.seconds = Histogram("convpipe_request_seconds", "Time to answer a request.", registry=registry)
        self.batches = Histogram(
            "convpipe_batch_size",
            "Inputs in a call of the network.",
            buckets=(1, 2, 4, 8, 16, 32, 64),
            registry=registry,
        )
        Gauge("convpipe_version", "The version in service.", registry=registry).set_function(
            lambda: repository.current.number
        )
        failed = Gauge("convpipe_unloadable_versions", "Versions that failed to load.", registry=registry)
        failed.set_function(lambda: len(repository.failures))
        registry.register(PredictionMetrics(repository))

    def counted(self, endpoint: Endpoint) -> Endpoint:
        async def measured(request: Request) -> Response:
            start, code = time.perf_counter(), 500
            try:
                response = await endpoint(request)
                code = response.status_code
                return response
            except (HTTPException, InputError) as error:
                code = getattr(error, "status_code", 400)
                raise
            finally:
                self.requests.labels(code).inc()
                self.seconds.observe(time.perf_counter() - start)

        return measured


class PredictionMetrics(Collector):
    """Of the version in service. Each has a twin that starts with convpipe_validation_, for the validation split."""

    def __init__(self, repository: ModelRepository) -> None:
        self.repository = repository

    def collect(self) -> Iterator[Metric]:
        version = self.repository.current
        yield from _families("convpipe", version.profile, version.model.classes)
        if on_validation := version.model.manifest.profile:
            yield from _families("convpipe_validation", on_validation, version.model.classes)


def _families(prefix: str, profile: Profile, classes: list[str]) -> Iterator[Metric]:
    yield CounterMetricFamily(f"{prefix}_inputs", "Inputs that were answered.", profile.inputs)
    by_class = CounterMetricFamily(f"{prefix}_predictions", "Labels or boxes that were answered.", labels=["class"])
    for name in classes:
        by_class.add_metric([name], profile.by_class.get(name, 0))
    yield by_class
    edges = [*(str(number / SCORE_BINS) for number in range(1, SCORE_BINS)), "+Inf"]
    buckets = list(zip(edges, accumulate(profile.scores), strict=True))
    yield HistogramMetricFamily(f"{prefix}_score", "The scores of those.", buckets, profile.score_sum)
    yield CounterMetricFamily(f"{prefix}_unfamiliar", "Inputs that were unfamiliar.", profile.unfamiliar)
    share = profile.unfamiliar / max(profile.inputs, 1)
    yield GaugeMetricFamily(f"{prefix}_unfamiliar_share", "Their share of all inputs.", share)
