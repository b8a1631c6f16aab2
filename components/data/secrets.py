"""Keeping people's names out of exports.

A workspace knows a person by a plain hash of the name, against which a guess could be tested. An export holds that hash
only blinded, as an HMAC under a secret that lies elsewhere.
"""

import hmac
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import typer

from convpipe.components.data.examples import content_id
from convpipe.components.errors import InputError
from convpipe.components.files import from_json, replacing, to_json

T = TypeVar("T")
SECRETS = "secrets"
VARIABLE, NO_SECRET = "CONVPIPE_SECRET", "none"


@dataclass(frozen=True)
class Secret:
    text: str

    @property
    def id(self) -> str:
        """An export names its secret by this, and so does the secret's file."""
        return f"v1-{content_id(self.text.encode())[:16]}"

    def blind(self, mark: str) -> str:
        return hmac.new(self.text.encode(), mark.encode(), "sha256").hexdigest()[:32]


@dataclass(frozen=True)
class Secrets:
    """Those of a workspace. The user's settings folder has a copy of each, which outlives the workspace."""

    folder: Path

    def own(self) -> Secret:
        """The one for new models. It is made at first need."""
        if secret := next(_stored(self.folder), None):
            return secret
        secret = Secret(secrets.token_hex(32))
        _write(secret, self.folder)
        with suppress(OSError):  # a container may have no home
            _write(secret, _users_folder())
        return secret

    def find(self, wanted: str, export: Path) -> Secret | None:
        folders = (self.folder, _users_folder(), *(above / SECRETS for above in export.resolve().parents))
        known = [Secret(os.environ.get(VARIABLE, "").strip()), *(one for folder in folders for one in _stored(folder))]
        return next((secret for secret in known if secret.id == wanted), None)

    def require(self, wanted: str, export: Path) -> Secret | None:
        """None only if the user says that none is needed."""
        secret = self.find(wanted, export)
        if secret is None and os.environ.get(VARIABLE) != NO_SECRET:
            raise InputError(
                f"{export}: whom it trained on can only be told with the file {SECRETS}/{wanted} of the workspace that "
                f"made it. Set {VARIABLE} to that file's text, or to '{NO_SECRET}' if these are all other people."
            )
        return secret


def with_marks_replaced(value: T, replacements: Mapping[str, str]) -> T:
    """A copy of a record, in whatever fields it holds them."""
    if not replacements:
        return value
    text = re.sub(r'(?<=")[0-9a-f]{32}(?=")', lambda mark: replacements.get(mark[0], mark[0]), to_json(value).decode())
    return from_json(text.encode(), type(value))


def _stored(folder: Path) -> Iterator[Secret]:
    for path in sorted(folder.glob("v1-*")):
        with suppress(OSError, ValueError):
            if (secret := Secret(path.read_text().strip())).id == path.name:
                yield secret


def _write(secret: Secret, folder: Path) -> None:
    with replacing(folder / secret.id, private=True) as stream:
        stream.write(secret.text.encode())


def _users_folder() -> Path:
    return Path(typer.get_app_dir("convpipe")) / SECRETS
