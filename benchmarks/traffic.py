"""An HTTP client on a bare socket, which costs little beside the servers that it measures."""

import json
import re
import selectors
import socket
import time
from contextlib import ExitStack

from benchmarks.models import random_hmm


def random_document(n_states, rng):
    return random_hmm(rng, n_states).load().document()


def post(path, document):
    """The bytes of a request. The document may be JSON already."""
    body = document if isinstance(document, bytes) else json.dumps(document).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


class Connection(socket.socket):
    def __init__(self, port):
        super().__init__()
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect(("127.0.0.1", port))

    def exchange(self, request):
        """Send a request, and return its answer's status and body."""
        self.sendall(request)
        return self.answer()

    def answer(self):
        received = b""
        while b"\r\n\r\n" not in received:
            received += self._receive(4096)
        head, _, body = received.partition(b"\r\n\r\n")
        missing = int(re.search(rb"content-length: (\d+)", head)[1]) - len(body)
        if missing:
            body += self._receive(missing, socket.MSG_WAITALL)
        return int(head[9:12]), body

    def _receive(self, size, flags=0):
        if not (received := self.recv(size, flags)):
            raise ConnectionError("The server closed the connection.")
        return received


def saturate(port, request, seconds, connections=4):
    """Requests a second, with one always waiting on each connection."""
    with ExitStack() as stack:
        lines = [stack.enter_context(Connection(port)) for _ in range(connections)]
        waiting = stack.enter_context(selectors.DefaultSelector())
        began, answered = time.perf_counter(), 0
        for line in lines:
            waiting.register(line, selectors.EVENT_READ)
            line.sendall(request)
        while waiting.get_map():
            for key, _ in waiting.select():
                status, body = key.fileobj.answer()
                assert status == 200, body
                answered += 1
                if time.perf_counter() - began < seconds:
                    key.fileobj.sendall(request)
                else:
                    waiting.unregister(key.fileobj)
        return answered / (time.perf_counter() - began)
