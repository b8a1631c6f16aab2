"""What the server tells Prometheus."""

import time
from collections.abc import Awaitable, Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from convpipe.components.errors import InputError
from convpipe.components.server.repository import ModelRepository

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
