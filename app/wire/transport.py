"""Bodies in and out, counted as they arrive and never waited on for ever."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.errors import MalformedHttp, RequestTimeout
from app.problems import MEDIA_TYPE, problem
from app.settings import Settings, past_limit
from app.wire.reading import PIECE_BYTES
from app.wire.writing import dumps
from decoders.errors import StatepathError, TooLarge

HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.REQUEST_TIMEOUT: {"Connection": "close"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


def check_body_size(size: int, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        what = f"The body has {size:,} bytes or more"
        raise TooLarge(past_limit(what, settings.max_body_bytes, "max_body_bytes"))


async def receive_body(
    receive: Receive, settings: Settings, reserve: Callable[[int], None]
) -> bytearray:
    body = bytearray()
    while True:
        try:
            async with asyncio.timeout(settings.stall_seconds):
                message = await receive()
        except TimeoutError:
            raise RequestTimeout(
                f"The body stopped arriving for {settings.stall_seconds:g} s "
                "(STATEPATH_STALL_SECONDS). Send the request again."
            ) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk = message.get("body", b"")
        check_body_size(size := len(body) + len(chunk), settings)
        if size > PIECE_BYTES:  # A small body is let in, however busy we are.
            reserve(len(chunk))
        body += chunk
        if not message.get("more_body"):
            return body


class PiecesResponse(Response):
    """JSON, sent as fast as the client reads it. A client that stops reading is dropped."""

    media_type = "application/json"

    def __init__(self, pieces: list[bytes], stall_seconds: float) -> None:
        self.size = sum(map(len, pieces))
        super().__init__(headers={"content-length": str(self.size)})
        self._pieces = pieces
        self._stall_seconds = stall_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        with suppress(TimeoutError):
            for piece in self._pieces:
                async with asyncio.timeout(self._stall_seconds):
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                await asyncio.sleep(0)  # `send` yields only to a slow reader.
            await send({"type": "http.response.body"})


def problem_response(error: StatepathError) -> Response:
    document = problem(error)
    status = document["status"]
    return Response(dumps(document)[0], status, HEADERS.get(status), MEDIA_TYPE)


class HttpProtocol(HttpToolsProtocol):
    """Uvicorn's, but it too refuses with a problem document."""

    def send_400_response(self, msg: str) -> None:
        response = problem_response(MalformedHttp("Send a well-formed HTTP/1.1 request."))
        headers = [b"%s: %s" % header for header in response.raw_headers]
        lines = [b"HTTP/1.1 400 Bad Request", *headers, b"connection: close", b"", response.body]
        self.transport.write(b"\r\n".join(lines))
        self.transport.close()
