"""Bodies in and out, counted as they arrive and never waited on for ever."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.encoding.problems import MEDIA_TYPE, problem
from app.encoding.writing import dumps
from app.server.runtime.settings import Settings, past_limit
from app.server.wire.reading import PIECE_BYTES
from decoders.client.errors import RequestTimeout
from decoders.errors import StatepathError, TooLarge

BURST_BYTES = 2**21  # What is sent before other requests get their turn.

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
        self._pieces = deque(pieces)
        self._stall_seconds = stall_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        burst = 0
        with suppress(TimeoutError):
            while self._pieces:
                piece = self._pieces.popleft()
                async with asyncio.timeout(self._stall_seconds):
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                if (burst := burst + len(piece)) > BURST_BYTES:  # `send` waits only for the slow.
                    burst = 0
                    await asyncio.sleep(0)
            await send({"type": "http.response.body"})


def problem_response(error: StatepathError) -> Response:
    document = problem(error)
    status = document["status"]
    return Response(dumps(document)[0], status, HEADERS.get(status), MEDIA_TYPE)
