"""The routes."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from components.errors import InputError
from components.figures.blocks import picture
from components.serving.model import Model, Prediction
from components.serving.server import protocol
from components.serving.server.desk import Desk
from components.serving.server.intake import Intake, uploaded
from components.serving.server.meters import Meters
from components.serving.server.shelf import Shelf, Version

DRAWN_SIDE = 1600


class Server:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.shelf, self.intake = Shelf(folder), Intake(most_bytes)
        self.meters = Meters(self.shelf)
        self.desk = Desk(self.meters.batches.observe)

    def app(self) -> Starlette:
        routes = [
            Route("/", self.page),
            Route("/health", self.health),
            Route("/metrics", self.metrics),
            Route("/predict", self.meters.counted(self.upload), methods=["POST"]),
        ]
        for base in ("/v1/models/{name}/versions/{version:int}", "/v1/models/{name}"):
            routes.append(Route(f"{base}:predict", self.meters.counted(self.predict), methods=["POST"]))
            routes += [Route(f"{base}/metadata", self.metadata), Route(base, self.status)]
        handlers = dict.fromkeys((HTTPException, InputError, Exception), _error)
        return Starlette(routes=routes, exception_handlers=handlers, lifespan=self._lifespan)

    async def page(self, request: Request) -> Response:
        return Response((files(__package__) / "page.html").read_bytes(), media_type="text/html")

    async def health(self, request: Request) -> Response:
        version = self.shelf.current
        return _json(
            {"status": "ok", "name": self.shelf.name, "task": version.model.task.name, "version": version.number}
        )

    async def metrics(self, request: Request) -> Response:
        return Response(generate_latest(self.meters.registry), media_type=CONTENT_TYPE_LATEST)

    async def status(self, request: Request) -> Response:
        failures = dict.fromkeys([(await self._version(request)).number], "")
        if "version" not in request.path_params:
            failures = self.shelf.failures | dict.fromkeys(self.shelf.older, "") | failures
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
        spec = {"name": self.shelf.name, "signature_name": "", "version": str(version.number)}
        return _json({"model_spec": spec, "metadata": {"signature_def": {"signature_def": version.signatures}}})

    async def predict(self, request: Request) -> Response:
        async with self.intake.body(request) as body:
            version = await self._version(request)
            query = await self.desk.off_loop(lambda: protocol.parse(body, version.signatures))
            answers = await self.desk.answers(version.model, query.instances)
        return _json(protocol.reply(answers, query.by_row), version)

    async def upload(self, request: Request) -> Response:
        version, threshold = self.shelf.current, _threshold(request)
        async with self.intake.body(request) as body:
            data = await uploaded(request, body)
            (answer,) = await self.desk.answers(version.model, [data])
            if version.model.task.answers_with_pictures and "draw" not in request.query_params:
                return Response(answer["image_bytes"], headers=_headers(version), media_type="image/png")
            described = version.model.task.describe(answer, threshold)
            if "draw" in request.query_params:
                described |= await self.desk.off_loop(lambda: _drawn(version.model, data, described))
        return _json(described | {"version": version.number}, version)

    async def _version(self, request: Request) -> Version:
        name, number = request.path_params["name"], request.path_params.get("version")
        if name != self.shelf.name:
            raise HTTPException(404, f"Servable not found for request: Latest({name}). This is '{self.shelf.name}'.")
        return self.shelf.current if number is None else await run_in_threadpool(self.shelf.version, number)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        stop = threading.Event()
        watcher = threading.Thread(target=self.shelf.watch, args=[stop], daemon=True)
        watcher.start()
        yield
        stop.set()
        watcher.join()
        self.desk.close()


def _threshold(request: Request) -> float | None:
    if "threshold" not in request.query_params:
        return None
    try:
        if 0 <= (threshold := float(request.query_params["threshold"])) <= 1:
            return threshold
    except ValueError:
        pass
    raise InputError("threshold must be a number from 0 to 1.")


def _drawn(model: Model, data: bytes, described: Prediction) -> dict[str, str]:
    drawing = model.task.draw(model.kind.picture(model.kind.decode(data)), described, model.classes)
    drawing.thumbnail((DRAWN_SIDE, DRAWN_SIDE))
    return {"caption": model.task.caption(described), "picture": picture(drawing).source}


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
