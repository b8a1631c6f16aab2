"""Reading the bodies of requests, within limits."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NoReturn

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from convpipe.components.errors import InputError

DRAINING_SECONDS = 5
FULL_BODIES = 32  # bodies in memory may add up to this many of the largest


class BodyReader:
    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self._held = most_bytes, 0

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        """It counts against the server's memory until the block ends."""
        stream, size = request.stream(), 0
        chunks: list[bytes] = []
        try:
            if int(request.headers.get("content-length", 0)) > self.most_bytes:
                await self._refuse(None if "expect" in request.headers else stream)
            async for chunk in stream:
                chunks.append(chunk)
                size, self._held = size + len(chunk), self._held + len(chunk)
                if size > self.most_bytes:
                    await self._refuse(stream)
                if self._held > FULL_BODIES * max(self.most_bytes, 2**24):
                    raise HTTPException(503, "The server is overloaded. Try again.", {"Retry-After": "1"})
            chunks = [b"".join(chunks)]
            yield chunks[0]
        except ClientDisconnect as error:
            raise InputError("The body ended early.") from error
        finally:
            self._held -= size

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
