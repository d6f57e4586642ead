import json
import socket

import pytest

from tests.support.http import example, read_response


@pytest.mark.parametrize("connection", ["keep-alive", "close"])
def test_an_answer_without_a_body_is_not_held_back(client, connection):
    assert client.head("/health/live", headers={"Connection": connection}).status_code == 200


def test_a_client_that_waits_for_leave_to_send_gets_it(server):
    body = json.dumps(example("weather")).encode()
    head = f"POST /decode HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(head.encode())
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(body)
    assert read_response(connection).json()["path"] == ["rainy", "sunny", "sunny"]
