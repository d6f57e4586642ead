"""Uvicorn's HTTP protocol. Ours declines upgrades, refuses with a problem document, and sends a
short answer in one write.
"""

import asyncio
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.server.wire.transport import problem_response
from decoders.common.service_errors import MalformedHttp


class Corked:
    """A transport that holds back the head of a 200 answer until its body follows.

    Uvicorn writes them one by one, which costs a short request about 7% more time.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing
        self.close = transport.close

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""


class HttpProtocol(HttpToolsProtocol):
    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        if cycle.scope["method"] == "POST":  # Its answer has a body, unlike that to HEAD.
            cycle.transport = Corked(self.transport)
        super()._start_asgi_task(cycle, app)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self.send_400_response("")
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])

    def _should_upgrade(self) -> bool:
        """So that Uvicorn starts no request that offers an upgrade, and `data_received` can."""
        return True

    def _decline_upgrade(self, rest: bytes) -> None:
        """Read the request again without `Upgrade`, after which the parser would drop its body."""
        headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        if len(headers) == len(self.headers):  # CONNECT
            self.send_400_response("")
            return
        version = self.parser.get_http_version().encode()
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as Uvicorn's own
        self.data_received(b"\r\n".join([line, *headers, b"", rest]))

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.scope["arrived"] = True  # type: ignore[typeddict-unknown-key]

    def send_400_response(self, msg: str) -> None:
        response = problem_response(MalformedHttp("Send a well-formed HTTP/1.1 request."))
        headers = [b"%s: %s" % header for header in response.raw_headers]
        lines = [b"HTTP/1.1 400 Bad Request", *headers, b"connection: close", b"", response.body]
        self.transport.write(b"\r\n".join(lines))
        self.transport.close()
