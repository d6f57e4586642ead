"""Bodies in and out, counted as they arrive and never waited on for ever."""

import asyncio
import zlib
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from app.encoding.problems import MEDIA_TYPE, problem
from app.encoding.writing import dumps
from app.server.runtime.settings import Settings, past_limit
from app.server.wire.reading import PIECE_BYTES
from decoders import Cost
from decoders.common.service_errors import MalformedHttp, RequestTimeout, UnsupportedEncoding
from decoders.errors import StatepathError, TooLarge, quoted

BURST_BYTES = 2**21  # What is sent before other requests get their turn.
GUNZIP_OPERATIONS = 20  # for each byte that may come out
GZIP_FORMAT = 16 + zlib.MAX_WBITS

HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.REQUEST_TIMEOUT: {"Connection": "close"},
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE: {"Accept-Encoding": "gzip"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


def check_body_size(size: int, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        what = f"The body has {size:,} bytes or more"
        raise TooLarge(past_limit(what, settings.max_body_bytes, "max_body_bytes"))


def stalled(settings: Settings) -> RequestTimeout:
    return RequestTimeout(
        f"The body stopped arriving for {settings.stall_seconds:g} s "
        "(STATEPATH_STALL_SECONDS). Send the request again."
    )


async def receive_body(
    receive: Receive, settings: Settings, reserve: Callable[[int], None], arrived: bool
) -> bytearray:
    """A body that has `arrived` whole needs no timer, which costs as much as a short decoding."""
    body = bytearray()
    while True:
        message = await (receive() if arrived else _in_time(receive, settings))
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk = message.get("body", b"")
        check_body_size(size := len(body) + len(chunk), settings)
        if size > PIECE_BYTES:  # A small body is let in, however busy we are.
            reserve(len(chunk))
        body += chunk
        if not message.get("more_body"):
            return body


async def _in_time(receive: Receive, settings: Settings) -> Message:
    try:
        async with asyncio.timeout(settings.stall_seconds):
            return await receive()
    except TimeoutError:
        raise stalled(settings) from None


def is_gzipped(content_encoding: bytes | None) -> bool:
    match content_encoding and content_encoding.lower():
        case None | b"" | b"identity":
            return False
        case b"gzip" | b"x-gzip":
            return True
        case other:
            name = quoted(other.decode("latin-1"))
            raise UnsupportedEncoding(f"Send the body as it is or in gzip, not in {name}.")


def gunzipped(body: bytearray, settings: Settings, admit: Callable[[Cost], None]) -> bytearray:
    """`gzip.open` would pass over any number of empty members with no chance to stop it."""
    whole, member = bytearray(), zlib.decompressobj(GZIP_FORMAT)
    with suppress(zlib.error):
        for start in range(0, len(body), PIECE_BYTES):
            rest = bytes(body[start : start + PIECE_BYTES])
            while rest:
                if member.eof:
                    member = zlib.decompressobj(GZIP_FORMAT)
                piece = member.decompress(rest, PIECE_BYTES)
                check_body_size(len(whole) + len(piece), settings)
                admit(Cost(GUNZIP_OPERATIONS * PIECE_BYTES, len(piece)))
                whole += piece
                rest = member.unused_data or member.unconsumed_tail
    if not member.eof:
        raise MalformedHttp("Content-Encoding says gzip, but the body is not whole, valid gzip.")
    return whole


class JsonResponse(Response):
    """JSON that is encoded already. Starlette's general way to make the headers takes longer."""

    def __init__(self, body: bytes) -> None:
        self.status_code, self.body, self.background = 200, body, None
        length = b"content-length", b"%d" % len(body)
        self.raw_headers = [length, (b"content-type", b"application/json")]


class PiecesResponse(Response):
    """A long answer, sent as fast as the client reads it. One that stops reading is dropped."""

    def __init__(
        self,
        pieces: list[bytes],
        stall_seconds: float,
        media_type: str,
        headers: Mapping[str, str] | None,
    ) -> None:
        self.size = sum(map(len, pieces))
        headers = {**(headers or {}), "content-length": str(self.size)}
        super().__init__(headers=headers, media_type=media_type)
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
