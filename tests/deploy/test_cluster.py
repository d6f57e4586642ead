"""Two replicas on one database, behind nginx."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.http import example, refusal, wait_until
from tests.support.nginx import balancing
from tests.support.numbered import document, number_served
from tests.support.postgres import PASSWORD
from tests.support.server import Server, free_port, serving

WEATHER = example("weather")


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("cluster"), postgres.new_database()
    with (
        serving(folder, database_url=url) as one,
        serving(folder, database_url=url) as two,
        balancing(folder, [one.port, two.port]) as client,
    ):
        yield SimpleNamespace(client=client, replicas=(one, two))


def test_a_thousand_reads_after_writes_see_no_stale_model(cluster):
    client = cluster.client
    with ThreadPoolExecutor(2) as pool:
        for round_ in range(20):
            number = None if round_ % 3 == 2 else round_
            if number is None:
                write = pool.submit(client.delete, "/models/hot")
            else:
                write = pool.submit(client.put, "/models/hot", json=document(number))
            while not write.done():  # Keeps both replicas' leases as fresh as can be.
                number_served(client, "hot")
            write.result().raise_for_status()
            assert [number_served(client, "hot") for _ in range(50)] == [number] * 50


def test_of_concurrent_if_match_writers_exactly_one_wins(cluster):
    client = cluster.client
    client.put("/models/contested", json=document(0)).raise_for_status()
    headers = {"If-Match": client.get("/models/contested").headers["ETag"]}

    def put(number):
        return client.put("/models/contested", json=document(number), headers=headers).status_code

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(put, range(1, 9)))
    assert sorted(statuses) == [200] + [412] * 7
    assert number_served(client, "contested") == 1 + statuses.index(200)


def test_a_stream_alternates_between_replicas(cluster):
    client = cluster.client
    client.put("/models/weather", json=WEATHER["model"]).raise_for_status()
    pieces = [["soggy", "dry"], ["dryish"], ["damp", "soggy", "soggy"], ["dry"]] * 2
    settled, cursor = [], None
    for number, piece in enumerate(pieces, 1):
        request = {"observations": piece, "cursor": cursor, "final": number == len(pieces)}
        reply = client.post("/decode/stream", json={"model_id": "weather", **request})
        settled += reply.raise_for_status().json()["settled"]
        cursor = reply.json().get("cursor")

    whole = {"model_id": "weather", "observations": [each for piece in pieces for each in piece]}
    assert settled == client.post("/decode", json=whole).json()["path"]

    def calls():
        return [replica.logs().count("/decode/stream") for replica in cluster.replicas]

    wait_until(lambda: sum(calls()) == 8)
    assert calls() == [4, 4]


def test_a_large_body_passes_through_nginx(cluster):
    cluster.client.put("/models/large", json=document(1, padding=2**21)).raise_for_status()
    assert len(cluster.client.get("/models/large").content) > 2**21


def test_an_outage_gives_clear_errors_and_then_recovery(cluster, postgres, tmp_path):
    client = cluster.client
    client.put("/models/kept", json=document(1)).raise_for_status()
    latecomer = Server(tmp_path, database_url=postgres.new_database())
    with ExitStack() as stack:
        with postgres.stopped():
            stack.enter_context(latecomer)
            for each in client, latecomer.client:
                for reply in (
                    each.post("/decode", json={"model_id": "kept", "observations": []}),
                    each.put("/models/kept", json=document(2)),
                    each.get("/models"),
                ):
                    refusal(reply, 503, "store_unavailable")
                    assert "Retry-After" in reply.headers
                    assert PASSWORD not in reply.text
                assert each.post("/decode", json=WEATHER).json()["path"][0] == "rainy"

        assert [number_served(client, "kept") for _ in range(4)] == [1] * 4
        assert latecomer.client.put("/models/first", json=document(3)).status_code == 201
    for replica in *cluster.replicas, latecomer:
        assert "The model store failed" in replica.logs()
        assert PASSWORD not in replica.logs()


def test_nginx_passes_over_a_dead_replica(cluster, tmp_path):
    with balancing(tmp_path, [free_port(), cluster.replicas[0].port]) as client:
        assert [client.post("/decode", json=WEATHER).status_code for _ in range(4)] == [200] * 4


def test_nginx_answers_a_problem_when_no_replica_is_left(tmp_path):
    with balancing(tmp_path, [free_port()]) as client:
        reply = client.post("/decode", json=WEATHER)
    refusal(reply, 503, "overloaded")
    assert "Retry-After" in reply.headers
