"""The page of `convpipe review`. Only the browser that has its address can read or change anything."""

import json
import re
import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import ValidationError

from convpipe.components.data.corrections import read_corrections, write_corrections
from convpipe.components.data.examples import Correction, Labels
from convpipe.components.errors import ConvpipeError, InputError
from convpipe.components.files import from_json, to_json
from convpipe.components.locks import file_lock
from convpipe.components.ops import images

SIDE, MOST_BYTES = 900, 2**22
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
PAGES = {"": ("review.html", "text/html"), "review.js": ("review.js", "text/javascript")}


@dataclass(frozen=True)
class Case:
    kind: str
    path: str
    id: str
    size: tuple[float, float]  # width and height
    was: Labels | None  # as the data has them; None if it lacks the image
    labels: Labels  # as the run has them
    picture: Callable[[int], Image.Image]  # at that long side
    proposals: list[Labels]
    reasons: list[str]
    is_held_out: bool  # it is in a figure, or may come to be, so the model's opinion must not sway the person


@dataclass(frozen=True)
class Decision:
    action: Literal["keep", "relabel", "drop", "undo"]
    labels: Labels | None = None


class Review:
    """The file is read before each change, so two windows, or an editor, lose nothing."""

    def __init__(self, cases: Sequence[Case], classes: list[str], label_type: str, path: Path) -> None:
        self.cases, self.classes, self.label_type, self.path = cases, classes, label_type, path
        # Undoing a decision restores the correction that the run had, if any.
        stored = read_corrections(path)
        self._before = {
            key: one for case in cases if (one := stored.get(key := (case.id, case.was))) and one.labels == case.labels
        }
        self._lock = threading.Lock()

    def state(self) -> dict[str, Any]:
        stored = {key: one for key, one in read_corrections(self.path).items() if one != self._before.get(key)}
        cases = [self._described(case, stored.get((case.id, case.was))) for case in self.cases]
        return {"file": str(self.path), "type": self.label_type, "classes": self.classes, "cases": cases}

    def decide(self, case: Case, decision: Decision) -> None:
        labels = {"keep": case.labels, "relabel": decision.labels}.get(decision.action)
        if decision.action == "relabel":
            self._check(labels)
        if labels:  # an image from outside the data is read like an annotation, which states its frame
            has_places = case.was is None and bool(labels.boxes or labels.points)
            labels = replace(labels, by_model=False, frame=case.size if has_places else None)
        key = case.id, case.was
        with self._lock, file_lock(self.path.with_name(f".{self.path.name}.lock")):
            stored = {other: one for other, one in read_corrections(self.path).items() if other != key}
            if decision.action != "undo":
                is_unchanged = decision.action == "keep" and case.was is not None and case.labels == case.was
                stored[key] = Correction(
                    case.path, case.id, decision.action, case.was, None if is_unchanged else labels
                )
            elif key in self._before:
                stored[key] = self._before[key]
            write_corrections(self.path, list(stored.values()))

    def _check(self, labels: Labels | None) -> None:
        if labels is None or (self.label_type == "classify") != bool(labels.name):
            raise InputError("Choose a class.")
        if not all(name and name == name.strip() and name.isprintable() for name in labels.class_names()):
            raise InputError("A class needs a name in printable characters.")
        corners = np.reshape([box.corners for box in labels.boxes], (-1, 4))
        if not (np.isfinite(corners).all() and (corners[:, 2:] > corners[:, :2]).all()):
            raise InputError("A box needs a width and a height.")

    def _described(self, case: Case, correction: Correction | None) -> dict[str, Any]:
        # A box cannot be drawn here, so those are offered all the same, but not chosen.
        is_blind = case.is_held_out and self.label_type in ("classify", "multilabel")
        return {
            "kind": case.kind,
            "path": case.path,
            "size": case.size,
            "labels": _plain(case.labels),
            "proposals": [] if is_blind else list(map(_plain, case.proposals)),
            "reasons": [] if is_blind and case.kind == "suspect" else case.reasons,
            "held_out": case.is_held_out,
            "decision": correction
            and {"action": correction.action, "labels": _plain(correction.labels or case.labels)},
        }


def _plain(labels: Labels) -> Any:
    return json.loads(to_json(labels, defaults=False))


class ReviewServer(ThreadingHTTPServer):
    """Its address holds a secret, which keeps out other users of the machine too."""

    def __init__(self, review: Review, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.review, self.token = review, secrets.token_urlsafe(16)
        self.address = f"http://127.0.0.1:{self.server_port}/{self.token}/"


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_POST(self) -> None:
        self._answer(self._post)

    def log_message(self, *_: Any) -> None:
        pass

    def _get(self, route: str) -> tuple[bytes, str]:
        if route in PAGES:
            return (files(__package__) / PAGES[route][0]).read_bytes(), f"{PAGES[route][1]}; charset=utf-8"
        if route == "state":
            return json.dumps(self.server.review.state()).encode(), "application/json"
        return images.encode(self._case("picture", route).picture(SIDE), "JPEG"), "image/jpeg"

    def _post(self, route: str) -> tuple[bytes, str]:
        case, length = self._case("decision", route), self.headers.get("Content-Length", "")
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > MOST_BYTES:
            raise InputError("The request is too large, or does not state its length.")
        try:
            self.server.review.decide(case, from_json(self.rfile.read(int(length)), Decision))
        except ValidationError as error:
            raise InputError("That is no decision.") from error
        return b"", "text/plain"

    def _case(self, name: str, route: str) -> Case:
        found = re.fullmatch(f"{name}/([0-9]{{1,9}})", route)
        if not found or int(found[1]) >= len(self.server.review.cases):
            raise InputError("There is no such page.")
        return self.server.review.cases[int(found[1])]

    def _answer(self, work: Callable[[str], tuple[bytes, str]]) -> None:
        token, _, route = self.path.removeprefix("/").partition("/")
        host = self.headers.get("Host", "")
        is_local = host.rpartition(":")[0] in ("127.0.0.1", "localhost")  # any port, for a tunnel
        is_own = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        status, (body, kind) = 403, (b"Open the address that `convpipe review` printed.", "text/plain; charset=utf-8")
        if is_local and is_own and secrets.compare_digest(token.encode(), self.server.token.encode()):
            try:
                status, (body, kind) = 200, work(route)
            except (ConvpipeError, OSError) as error:
                status, body = 400, str(error).encode()
        self.send_response(status)
        for name, value in (HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
