import subprocess
import sys

import pytest

from app.server.handling.access import Access
from app.server.runtime.settings import Settings
from decoders.common.service_errors import Forbidden
from tests.support.http import begin_post, example, read_response, refusal, wait_until
from tests.support.server import ROOT, Server, serving

WEATHER = example("weather")
FULL = {"Authorization": "Bearer second-secret"}
READ_ONLY = {"Authorization": "bearer reader-secret"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    keys = {"api_keys": "first-secret, second-secret", "read_only_api_keys": "reader-secret"}
    with serving(tmp_path_factory.mktemp("locked"), **keys) as server:
        yield server


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """As Compose starts it, and with another site's pages allowed."""
    folder = tmp_path_factory.mktemp("guarded")
    origins = "https://App.example/"
    with serving(folder, registry_key_file=folder / "key", allowed_origins=origins) as server:
        yield server


def operations(server):
    paths = server.client.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path in paths for method in paths[path]]


@pytest.mark.parametrize(
    "authorization", ["", "Bearer", "Bearer second", "Basic second-secret", "second-secret"]
)
def test_every_route_but_the_probes_needs_a_key(locked, authorization):
    for method, path in [*operations(locked), ("GET", "/absent")]:
        response = locked.client.request(method, path, headers={"Authorization": authorization})
        if path.startswith("/health/"):
            assert response.status_code == 200
        else:
            refusal(response, 401, "unauthorized")
            assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("path", ["/", "/docs", "/docs/static/swagger-ui.css", "/openapi.json"])
def test_the_pages_are_open(locked, path):
    assert locked.client.get(path).status_code == 200


def test_a_read_only_key_may_not_write_or_fit(locked):
    assert locked.client.put("/models/w", json=WEATHER["model"], headers=FULL).status_code == 201
    assert locked.client.post("/decode", json=WEATHER, headers=READ_ONLY).status_code == 200
    refused = {
        (method, path)
        for method, path in operations(locked)
        if locked.client.request(method, path, headers=READ_ONLY).status_code == 403
    }
    writes = {("POST", "/models"), ("PUT", "/models/{id}"), ("DELETE", "/models/{id}")}
    assert refused == {*writes, ("POST", "/fit"), ("POST", "/files/fit")}


def test_the_key_is_checked_before_the_body_is_read(locked):
    refusal(read_response(begin_post(locked, "/decode", b"", length=1000)), 401, "unauthorized")


def test_keys_are_never_logged(locked):
    for headers in (FULL, {"Authorization": "Bearer wrong-secret"}):
        last = locked.client.get("/models?after=first-secret", headers=headers)
    wait_until(lambda: last.headers["x-request-id"] in locked.logs())
    assert "/models" in locked.logs()
    assert "secret" not in locked.logs()


def test_with_a_key_any_host_and_origin_will_do(locked):
    headers = FULL | {"Host": "models.example", "Origin": "https://other.example"}
    assert locked.client.get("/models", headers=headers).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "[broken"},
    ],
)
def test_without_keys_other_sites_are_kept_out(client, headers):
    refusal(client.post("/decode", json=WEATHER, headers=headers), 403, "forbidden")


@pytest.mark.parametrize("host", ["localhost:9", "127.0.0.1", "[::1]:8000"])
def test_without_keys_our_own_pages_get_in(client, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert client.post("/decode", json=WEATHER, headers=headers).status_code == 200


def test_the_registry_alone_has_a_key_that_is_made_at_the_first_start(guarded):
    client, file = guarded.client, guarded.settings["registry_key_file"]
    key = {"Authorization": f"Bearer {file.read_text().strip()}"}
    assert file.stat().st_mode & 0o777 == 0o600
    assert client.put("/models/w", json=WEATHER["model"], headers=key).status_code == 201
    assert client.post("/decode", json=WEATHER).status_code == 200
    by_id = {"model_id": "w", "observations": []}
    assert client.post("/decode", json=by_id, headers=key).status_code == 200
    refused = [client.request(*each) for each in operations(guarded) if "/models" in each[1]]
    refused += [client.post(path, json=by_id) for path in ("/decode", "/decode/stream")]
    refused += [client.post("/decode/batch", json={"model_id": "w", "sequences": []})]
    refused += [client.post("/sample", json={"model_id": "w", "length": 1})]
    for response in refused:
        assert f"cat {file}`" in refusal(response, 401, "unauthorized")["detail"]
    for foreign in ({"Host": "rebound.example"}, {"Origin": "https://other.example"}):
        refusal(client.post("/decode", json=WEATHER, headers=foreign), 403, "forbidden")
    wait_until(lambda: refused[-1].headers["x-request-id"] in guarded.logs())
    assert file.read_text().strip() not in guarded.logs()
    Access(Settings(registry_key_file=file)).check_registry(
        {b"authorization": key["Authorization"].encode()}
    )


def test_pages_of_an_allowed_origin_get_in(guarded):
    origin = {"Origin": "https://app.example"}
    asking = {
        "Access-Control-Request-Method": "PUT",
        "Access-Control-Request-Headers": "authorization",
    }
    responses = [
        guarded.client.options("/models/w", headers=origin | asking),
        guarded.client.post("/decode", json=WEATHER, headers=origin),
        guarded.client.get("/models", headers=origin),
    ]
    assert [response.status_code for response in responses] == [200, 200, 401]
    assert {r.headers["access-control-allow-origin"] for r in responses} == {origin["Origin"]}
    foreign = guarded.client.options("/decode", headers=asking | {"Origin": "https://b.example"})
    assert "access-control-allow-origin" not in foreign.headers


def test_only_a_route_that_takes_a_key_shows_a_padlock(server, guarded, locked):
    def padlocks(service):
        paths = service.client.get("/openapi.json").json()["paths"]
        found = {path: one.get("security") for path in paths for one in paths[path].values()}
        assert all(security in (None, [{"key": []}]) for security in found.values())
        return {path for path, security in found.items() if security}

    assert padlocks(server) == set()
    assert padlocks(locked) == {path for _, path in operations(locked) if "/health/" not in path}
    assert {"/models", "/decode"} <= padlocks(guarded) <= padlocks(locked) - {"/fit", "/metrics"}


def test_further_hosts_can_be_allowed():
    access = Access(Settings(allowed_hosts="Models.example, other.example:8000"))
    access.check("GET", "/models", {b"host": b"models.example:443"})
    access.check("GET", "/models", {b"host": b"other.example:8000"})
    Access(Settings(allowed_hosts="*")).check("GET", "/models", {b"host": b"third.example"})
    with pytest.raises(Forbidden, match="STATEPATH_ALLOWED_HOSTS"):
        access.check("GET", "/models", {b"host": b"third.example"})


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"host": "0.0.0.0"}, ["STATEPATH_API_KEYS", "STATEPATH_ALLOW_ANONYMOUS"]),
        ({"host": "0.0.0.0", "api_keys": " , "}, ["STATEPATH_API_KEYS"]),
        ({"max_steps": "many"}, ["STATEPATH_MAX_STEPS"]),
    ],
)
def test_the_service_refuses_to_start_and_says_why(tmp_path, settings, advice):
    ended = subprocess.run(
        [sys.executable, "-m", "app", "serve"],
        cwd=ROOT,
        env=Server(tmp_path, **settings).environment(),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert ended.returncode == 1
    assert "Traceback" not in ended.stderr
    assert all(setting in ended.stderr for setting in advice)
