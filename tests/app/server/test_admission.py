"""A busy service: one thread, one place in the queue, and a job that outlasts the test."""

import asyncio
import gzip
import json
import signal
import socket

import numpy as np
import pytest

from app.server.handling.admission import SMALL_BYTES, Pool, Ticket
from app.server.runtime.settings import Settings
from decoders import Cost
from decoders.common.service_errors import Overloaded
from decoders.errors import TooLarge
from tests.support.http import begin_post, example, metric, read_response, refusal, wait_until
from tests.support.server import serving

WEATHER = example("weather")
LARGE = json.dumps(WEATHER | {"observations": ["dry"] * 50_000, "include": []}).encode()


def lasting(n_states, longest):
    duration = {"type": "poisson", "rates": [50] * n_states, "max": longest}
    emission = {"type": "categorical", "symbols": ["a"], "probabilities": [[1]] * n_states}
    return {"kind": "semi_crf", "emission": emission, "duration": duration}


# It takes many minutes, so a test that waited for its end would fail.
ENDLESS = {
    "model": lasting(20, 10_000),
    "observations": "a" * 5_000_000,
    "include": ["log_likelihood"],
}


def endless(server):
    """The connection of a job that has begun its decoding."""
    wait_until(lambda: metric(server.client, "jobs_running") == 0)
    connection = begin_post(server, "/decode", json.dumps(ENDLESS).encode())
    wait_until(lambda: metric(server.client, "reserved_bytes") > 2**28)
    return connection


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    settings = {"threads": 1, "max_queue": 1, "stall_seconds": 1, "fit_seconds": 0.001}
    settings |= {"max_operations": 1e15, "memory_bytes": "8GiB"}
    with serving(tmp_path_factory.mktemp("narrow"), **settings) as server:
        yield server
        server.kill()


def test_a_stalled_upload_is_timed_out_and_its_memory_given_back(narrow):
    connection = begin_post(narrow, "/decode", LARGE[:-1], length=len(LARGE))
    problem = refusal(read_response(connection), 408, "request_timeout")
    assert "STATEPATH_STALL_SECONDS" in problem["detail"]
    assert metric(narrow.client, "reserved_bytes") == 0


def test_a_client_that_stops_reading_gives_its_memory_back(narrow):
    request = WEATHER | {"observations": [0] * 1_000_000}
    with begin_post(narrow, "/decode", json.dumps(request).encode()) as connection:
        assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
        wait_until(lambda: metric(narrow.client, "reserved_bytes") == 0)


def test_a_fit_that_runs_out_of_time_says_so(narrow):
    counts = np.random.default_rng(0).poisson(5, 2_000).tolist()
    request = {"kind": "hmm", "emission": {"type": "poisson"}, "n_states": 3, "tolerance": 0}
    fit = narrow.client.post(
        "/fit", json=request | {"sequences": [{"observations": counts}]}
    ).json()
    assert (fit["report"]["stopped_by_budget"], fit["report"]["converged"]) == (True, False)
    answer = narrow.client.post("/decode", json={"model": fit["model"], "observations": [4]})
    assert answer.status_code == 200


def test_the_queue_is_bounded_and_drops_clients_that_have_gone(narrow):
    client = narrow.client
    assert client.post("/decode", content=LARGE).status_code == 200
    with endless(narrow):
        with begin_post(narrow, "/decode", LARGE):
            wait_until(lambda: metric(client, "jobs_queued") == 1)
            response = client.post("/decode", content=LARGE)
            refusal(response, 503, "overloaded")
            assert response.headers["retry-after"] == "1"
            assert client.post("/decode", json=example("entities")).status_code == 200
            assert client.get("/health/ready").status_code == 200
        wait_until(lambda: metric(client, "requests_total", status="499") == 1)
        assert (metric(client, "jobs_queued"), metric(client, "jobs_running")) == (0, 1)


def test_work_stops_when_its_client_has_gone(narrow):
    with endless(narrow):
        assert metric(narrow.client, "jobs_running") == 1
    wait_until(lambda: metric(narrow.client, "jobs_running") == 0)
    assert metric(narrow.client, "reserved_bytes") == 0


def test_a_large_model_waits_its_turn_unprepared(narrow):
    client, request = narrow.client, {"model": lasting(20, 5000), "observations": [None]}
    with endless(narrow):
        waiting = begin_post(narrow, "/decode", json.dumps(request).encode())
        wait_until(lambda: metric(client, "jobs_queued") == 1)
        refusal(client.post("/models", json=request["model"]), 503, "overloaded")
    assert read_response(waiting).status_code == 200


def test_the_layouts_of_a_large_model_are_never_made_on_the_event_loop(narrow):
    client, request = narrow.client, {"model_id": "long", "observations": [None]}
    assert client.put("/models/long", json=lasting(21, 5000)).status_code == 201
    with endless(narrow):
        waiting = begin_post(narrow, "/decode", json.dumps(request).encode())
        wait_until(lambda: metric(client, "jobs_queued") == 1)
    assert read_response(waiting).status_code == 200


def test_empty_members_of_gzip_are_never_unpacked_on_the_event_loop(narrow):
    body, headers = gzip.compress(b"") * 5000, {"Content-Encoding": "gzip"}
    with endless(narrow), begin_post(narrow, "/decode", LARGE):
        wait_until(lambda: metric(narrow.client, "jobs_queued") == 1)
        refusal(narrow.client.post("/decode", content=body, headers=headers), 503, "overloaded")


def test_ctrl_c_stops_the_work_and_tells_its_client(narrow):
    """The last of the tests that use this service."""
    wait_until(lambda: metric(narrow.client, "jobs_running") == 0)
    # This loads Polars, which puts its own handler of the signal before ours.
    narrow.client.post("/files/columns", content="a\n1\n").raise_for_status()
    connection = endless(narrow)
    narrow.process.send_signal(signal.SIGINT)
    assert "interrupted" in refusal(read_response(connection), 503, "overloaded")["detail"]
    narrow.process.wait(60)


def test_work_that_turns_out_large_begins_again_on_a_thread():
    async def scenario():
        pool, places = Pool(Settings(), threads=1), []
        ticket = Ticket(pool, asyncio.Event().wait)

        def work(pieces):
            for _ in range(pieces):
                ticket.admit(Cost(bytes=SMALL_BYTES // 2))
                places.append((ticket.has_thread, ticket.reserved // (SMALL_BYTES // 2)))

        with pool.executor:
            await ticket.run(lambda: work(1))
            await ticket.run(lambda: work(3))
        ticket.close()
        return places

    assert asyncio.run(scenario()) == [(False, 0)] * 3 + [(True, 1), (True, 2), (True, 3)]


def test_a_library_that_hears_ctrl_c_itself_ends_its_job_as_any_other():
    pool = Pool(Settings(), threads=1)

    def work():
        pool.interrupted = True
        raise KeyboardInterrupt

    with pool.executor, pytest.raises(Overloaded, match="interrupted"):
        asyncio.run(Ticket(pool, asyncio.Event().wait).run(work, large=True))


def test_jobs_share_one_memory_budget():
    pool = Pool(Settings(memory_bytes=100), threads=2)
    first, second = Ticket(pool, None), Ticket(pool, None)
    first.reserve(60)
    with pytest.raises(Overloaded):
        second.reserve(41)
    with pytest.raises(TooLarge, match="STATEPATH_MEMORY_BYTES"):
        first.reserve(41)
    first.release_memory()
    second.reserve(100)


def test_queued_jobs_take_their_turns_in_order():
    async def scenario():
        pool, done = Pool(Settings(), threads=1), []

        async def request(number):
            ticket = Ticket(pool, asyncio.Event().wait)
            for _ in range(2):
                await ticket.run(lambda: done.append(number), large=True)
            ticket.release_thread()

        with pool.executor:
            await asyncio.gather(*map(request, range(3)))
        return done

    assert asyncio.run(scenario()) == [0, 0, 1, 1, 2, 2]
