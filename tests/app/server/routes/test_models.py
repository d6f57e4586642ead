import uuid

import numpy as np
import pytest

from tests.support.http import example, refusal

WEATHER = example("weather")
OTHER = WEATHER["model"] | {"initial": [1, 0, 0]}


@pytest.fixture
def name():
    return uuid.uuid4().hex


def decode(client, name):
    return client.post("/decode", json={"model_id": name, "observations": WEATHER["observations"]})


def test_a_posted_model_gets_an_id_from_its_content(client, name):
    document = WEATHER["model"] | {"description": name}
    first, again = (client.post("/models", json=document) for _ in range(2))
    assert (first.status_code, again.status_code) == (201, 200)
    assert first.json() == again.json()
    answer = decode(client, first.json()["id"]).json()
    assert answer["path"] == ["rainy", "sunny", "sunny"]
    assert {"id": answer["model_id"], "digest": answer["model_digest"]} == first.json()
    assert client.get(first.url.join(first.headers["location"])).json()["description"] == name


def test_register_read_replace_and_delete(client, name):
    url = f"/models/{name}"
    created = client.put(url, json=WEATHER["model"])
    assert created.status_code == 201
    stored = client.get(url)
    assert stored.json().items() >= (WEATHER["model"] | {"format_version": 1}).items()
    assert stored.headers["etag"] == created.headers["etag"] == f'"{created.json()["digest"]}"'
    assert client.get(url, headers={"If-None-Match": stored.headers["etag"]}).status_code == 304
    assert decode(client, name).json()["path"][0] == "rainy"

    assert client.put(url, json=OTHER).status_code == 200
    assert client.get(url, headers={"If-None-Match": stored.headers["etag"]}).status_code == 200
    assert decode(client, name).json()["path"][0] == "sunny"

    assert client.delete(url).status_code == 204
    for response in (decode(client, name), client.get(url), client.delete(url)):
        refusal(response, 404, "model_not_found")


def test_a_large_model_comes_back_as_it_was(client, name):
    weights = np.random.default_rng(0).normal(size=(200, 200)).tolist()
    document = {"kind": "crf", "transitions": weights, "emission": {"type": "log_scores"}}
    created = client.put(f"/models/{name}", json=document)
    stored = client.get(f"/models/{name}")
    assert stored.json()["transitions"] == weights
    assert stored.headers["etag"] == created.headers["etag"]


def test_a_refused_write_changes_nothing(client, name):
    url = f"/models/{name}"
    etag = client.put(url, json=WEATHER["model"], headers={"If-None-Match": "*"}).headers["etag"]
    for headers in ({"If-Match": '"other"'}, {"If-None-Match": "*"}, {"If-None-Match": etag}):
        refusal(client.put(url, json=OTHER, headers=headers), 412, "precondition_failed")
        refusal(client.delete(url, headers=headers), 412, "precondition_failed")
    problem = refusal(client.put(url, json=OTHER | {"initial": [1, 1, 1]}), 422, "invalid_model")
    assert problem["pointer"] == "/initial"
    assert client.get(url).headers["etag"] == etag
    assert client.put(url, json=OTHER, headers={"If-Match": f'"x", {etag}'}).status_code == 200


def test_the_list_comes_in_pages(client, name):
    ids = [f"{name}-{n}" for n in range(3)]
    for model_id in ids:
        client.put(f"/models/{model_id}", json=OTHER)
    first = client.get("/models", params={"after": name, "limit": 2}).json()
    second = client.get("/models", params={"after": first["next"], "limit": 1}).json()
    assert [model["id"] for model in first["models"] + second["models"]] == ids


def test_bad_parameters_are_named(client):
    assert "limit" in refusal(client.get("/models?limit=0"), 422, "invalid_request")["detail"]
    refusal(client.put("/models/a%20b", json=OTHER), 422, "invalid_request")


def test_a_string_is_never_taken_for_a_file(client, tmp_path):
    file = tmp_path / "model.json"
    file.write_bytes(client.build_request("POST", "/", json=OTHER).content)
    refusal(client.post("/models", json=str(file)), 422, "invalid_model")
    inline = client.post("/decode", json={"model": str(file), "observations": []})
    assert refusal(inline, 422, "invalid_model")["pointer"] == "/model"
