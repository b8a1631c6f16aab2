"""Reading the bodies of requests, within limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from convpipe.components.errors import InputError

DRAINING_SECONDS = 5
IDLE_SECONDS = 30
FULL_BODIES = 32  # bodies in memory may add up to this many of the largest


@dataclass(eq=False)
class Upload:
    deadline: asyncio.Timeout  # it moves on with each chunk
    size: int = 0


class BodyReader:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self._held = most_bytes, 0
        self._arriving: dict[Upload, None] = {}  # the one that has been silent for longest comes first

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        """It counts against the server's memory until the block ends."""
        upload = Upload(asyncio.timeout(IDLE_SECONDS))
        try:
            yield await self._receive(request, upload)
        finally:
            self._release(upload)

    async def _receive(self, request: Request, upload: Upload) -> bytes:
        stream, chunks = request.stream(), []
        try:
            if int(request.headers.get("content-length", 0)) > self.most_bytes:
                await self._refuse(None if "expect" in request.headers else stream)
            async with upload.deadline:
                async for chunk in stream:
                    chunks.append(chunk)
                    self._count(upload, len(chunk))
                    if upload.size > self.most_bytes:
                        break
            self._arriving.pop(upload, None)
            if upload.size > self.most_bytes:
                await self._refuse(stream)
        except ClientDisconnect as error:
            raise InputError("The body ended early.") from error
        except TimeoutError as error:
            raise HTTPException(408, "The body came too slowly. Send it again.", {"Connection": "close"}) from error
        return b"".join(chunks)

    def _count(self, upload: Upload, size: int) -> None:
        """Where memory is short, uploads that have stalled make room."""
        if upload.deadline.expired() or upload.deadline.when() == 0:  # it has had to make room itself
            raise TimeoutError
        upload.deadline.reschedule(asyncio.get_running_loop().time() + IDLE_SECONDS)
        upload.size, self._held = upload.size + size, self._held + size
        self._arriving.pop(upload, None)
        while self._held > FULL_BODIES * max(self.most_bytes, 2**24):
            if not self._arriving:
                raise HTTPException(503, "The server is overloaded. Try again.", {"Retry-After": "1"})
            stalled = next(iter(self._arriving))
            self._release(stalled)
            if not stalled.deadline.expired():
                stalled.deadline.reschedule(0)
        self._arriving[upload] = None

    def _release(self, upload: Upload) -> None:
        self._arriving.pop(upload, None)
        self._held, upload.size = self._held - upload.size, 0

    async def _refuse(self, rest: AsyncIterator[bytes] | None) -> NoReturn:
        """Most clients send all before they read, and would see a broken connection instead of the message."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAINING_SECONDS):
                while rest and await anext(rest, None) is not None:
                    pass
        raise HTTPException(413, f"The body is larger than {self.most_bytes / 2**20:g} MiB. Send less at once.")


async def uploaded(request: Request, body: bytes) -> bytes:
    """The body itself, or the one file of a form."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return body

    async def stream() -> AsyncIterator[bytes]:
        yield body

    try:
        form = await MultiPartParser(request.headers, stream(), max_files=1).parse()  # type: ignore[arg-type]
    except (MultiPartException, ValueError) as error:
        raise InputError(f"The form cannot be read: {error}") from error
    try:
        for _, value in form.multi_items():
            if isinstance(value, UploadFile):
                return await value.read()
        raise InputError("The form holds no file. With curl: -F file=@photo.jpg")
    finally:
        await form.close()
