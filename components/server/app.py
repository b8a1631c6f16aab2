"""The routes."""

import io
import re
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from convpipe.components.errors import InputError, require_known
from convpipe.components.figures.blocks import picture
from convpipe.components.inference.model import Model
from convpipe.components.inference.table import write_csv
from convpipe.components.server import protocol
from convpipe.components.server.body import BodyReader, uploaded
from convpipe.components.server.handler import RequestHandler
from convpipe.components.server.monitoring import ServerMetrics
from convpipe.components.server.repository import ModelRepository, Version
from convpipe.components.server.unsure import UnsureInputs
from convpipe.components.tasks.base.prediction import Outputs, Prediction
from convpipe.components.terminal import progress

DRAWN_SIDE = 1600


class Server:
    def __init__(
        self,
        folder: Path,
        most_bytes: int,
        gallery: Path | None = None,
        engine: str | None = None,
        unsure: UnsureInputs | None = None,
    ) -> None:
        self.unsure = unsure
        self.repository, self.body_reader = ModelRepository(folder, engine), BodyReader(most_bytes)
        self.annotator = gallery and _annotator(self.repository.current.model, gallery)
        self.monitoring = ServerMetrics(self.repository)
        self.handler = RequestHandler(self.monitoring.batches.observe)

    def app(self) -> Starlette:
        routes = [
            Route("/", self.page),
            Route("/health", self.health),
            Route("/metrics", self.metrics),
            Route("/predict", self.monitoring.counted(self.upload), methods=["POST"]),
        ]
        for base in ("/v1/models/{name}/versions/{version}", "/v1/models/{name}"):
            routes.append(Route(f"{base}:predict", self.monitoring.counted(self.predict), methods=["POST"]))
            routes += [Route(f"{base}/metadata", self.metadata), Route(base, self.status)]
        handlers = dict.fromkeys((HTTPException, InputError, Exception), _error)
        return Starlette(routes=routes, exception_handlers=handlers, lifespan=self._lifespan)

    async def page(self, request: Request) -> Response:
        return Response((files(__package__) / "page.html").read_bytes(), media_type="text/html")

    async def health(self, request: Request) -> Response:
        version = self.repository.current
        return _json(
            {
                "status": "ok",
                "name": self.repository.name,
                "task": version.model.task.name,
                "version": version.number,
                "engine": version.model.engine,
                "max_bytes": self.body_reader.most_bytes,
            }
        )

    async def metrics(self, request: Request) -> Response:
        return Response(generate_latest(self.monitoring.registry), media_type=CONTENT_TYPE_LATEST)

    async def status(self, request: Request) -> Response:
        failures = dict.fromkeys([(await self._version(request)).number], "")
        if "version" not in request.path_params:
            failures = self.repository.failures | dict.fromkeys(self.repository.older, "") | failures
        states = [
            {
                "version": str(number),
                "state": "END" if cause else "AVAILABLE",
                "status": {"error_code": "UNKNOWN" if cause else "OK", "error_message": cause},
            }
            for number, cause in sorted(failures.items(), reverse=True)
        ]
        return _json({"model_version_status": states})

    async def metadata(self, request: Request) -> Response:
        version = await self._version(request)
        spec = {"name": self.repository.name, "signature_name": "", "version": str(version.number)}
        metadata = {"signature_def": {"signature_def": version.signatures}}
        return _json({"model_spec": spec, "metadata": metadata, "classes": version.model.classes})

    async def predict(self, request: Request) -> Response:
        _check_parameters(request)
        async with self.body_reader.body(request) as body:
            version = await self._version(request)
            query = await self.handler.off_loop(lambda: protocol.parse(body, version.signatures))
            outputs = await self._answer(version, query.instances)
        return _json(protocol.reply(outputs, query.by_row), version)

    async def upload(self, request: Request) -> Response:
        _check_parameters(request, "threshold", "top", "draw", "csv")
        version, threshold = self.repository.current, _threshold(request)
        draws, as_csv = (
            request.query_params.get(name, "0").lower() not in ("0", "false", "no") for name in ("draw", "csv")
        )
        if not re.fullmatch("[0-9]{0,9}", top := request.query_params.get("top", "")):
            raise InputError("top must be a whole number.")
        async with self.body_reader.body(request) as body:
            data = await uploaded(request, body)
            (outputs,) = await self._answer(version, [data])
            if version.model.task.prediction.is_image and not draws:
                return Response(outputs["image_bytes"], headers=_headers(version), media_type="image/png")
            prediction = version.model.task.prediction.of(outputs)
            if annotate := self.annotator:
                prediction = await self.handler.off_loop(partial(annotate, version.model, prediction))
            described = prediction.described(version.model.classes, threshold, int(top) if top else None)
            if as_csv:
                write_csv(lambda: [described], stream := io.BytesIO())
                return Response(stream.getvalue(), headers=_headers(version), media_type="text/csv")
            if draws:
                described |= await self.handler.off_loop(lambda: _drawn(version.model, data, prediction, threshold))
        return _json(described | {"version": version.number}, version)

    async def _answer(self, version: Version, inputs: Sequence[bytes | np.ndarray]) -> list[Outputs]:
        outputs = await self.handler.predict(version.model, inputs)
        predictions = list(map(version.model.task.prediction.of, outputs))
        for prediction in predictions:
            version.profile.add(prediction)
        if self.unsure:
            await self.handler.off_loop(lambda: self._keep(version.model, inputs, predictions))
        return outputs

    def _keep(self, model: Model, inputs: Sequence[bytes | np.ndarray], predictions: list[Prediction]) -> None:
        assert self.unsure
        for content, prediction in zip(inputs, predictions, strict=True):
            try:
                self.unsure.offer(*model.modality.as_file(content), prediction.uncertainty())
            except OSError as error:  # the answer matters more
                progress.say(f"An unsure input could not be kept ({error.strerror}).", "red")

    async def _version(self, request: Request) -> Version:
        name, number = request.path_params["name"], request.path_params.get("version")
        if name != self.repository.name:
            raise HTTPException(
                404, f"Servable not found for request: Latest({name}). This is '{self.repository.name}'."
            )
        if number is None:
            return self.repository.current
        if not re.fullmatch("[0-9]{1,19}", number):  # TensorFlow Serving's are 64-bit numbers
            raise HTTPException(404, f"Servable not found for request: Specific({name}, {number[:40]})")
        return await run_in_threadpool(self.repository.version, int(number))

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        stop = threading.Event()
        watcher = threading.Thread(target=self.repository.watch, args=[stop], daemon=True)
        watcher.start()
        yield
        stop.set()
        watcher.join()
        self.handler.close()


def _annotator(model: Model, gallery: Path) -> Any:
    if not model.task.annotator:
        raise InputError(f"--gallery: a model of the task '{model.task.name}' has no use for one. Leave it out.")
    annotator = resolve_name(model.task.annotator)(gallery)
    annotator.check(model)
    return annotator


def _check_parameters(request: Request, *known: str) -> None:
    for name in request.query_params:
        require_known("query parameter", name[:100], known)
        if len(request.query_params.getlist(name)) > 1:
            raise InputError(f"The query parameter '{name}' is given twice.")


def _threshold(request: Request) -> float | None:
    if "threshold" not in request.query_params:
        return None
    try:
        if 0 <= (threshold := float(request.query_params["threshold"])) <= 1:
            return threshold
    except ValueError:
        pass
    raise InputError("threshold must be a number from 0 to 1.")


def _drawn(model: Model, data: bytes, prediction: Prediction, threshold: float | None) -> dict[str, str]:
    drawing = prediction.draw(model.modality.picture(model.modality.decode(data)), model.classes, threshold)
    drawing.thumbnail((DRAWN_SIDE, DRAWN_SIDE))
    return {"caption": prediction.caption(threshold), "picture": picture(drawing).source}


def _json(content: Any, version: Version | None = None, status: int = 200) -> Response:
    return Response(to_json(content), status, _headers(version) if version else None, "application/json")


def _headers(version: Version) -> dict[str, str]:
    return {"X-Model-Version": str(version.number)}


def _error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Response(to_json({"error": error.detail}), error.status_code, error.headers, "application/json")
    if isinstance(error, InputError):
        return _json({"error": str(error)}, status=400)
    return _json({"error": "The server failed on this request. Its log has the cause."}, status=500)
