"""The routes that take a file."""

import gzip
import json
import subprocess

import numpy as np
import polars as pl
import pytest

from tests.support.command import output
from tests.support.http import refusal
from tests.support.programs import system_program
from tests.support.saved import FORMS, GERMAN, MODELS, PLAIN, written
from tests.support.server import ROOT, serving

ROUNDS = 10


@pytest.fixture(scope="module", autouse=True)
def registered(client):
    for name, model in MODELS.items():
        client.put(f"/models/files-{name}", json=model).raise_for_status()
    yield
    for name in MODELS:
        client.delete(f"/models/files-{name}").raise_for_status()


def form(content, name="data.csv", model=None):
    document = {"model": ("model.json", json.dumps(MODELS[model]))} if model else {}
    return {"file": (name, content)} | document


@pytest.mark.parametrize("saved", FORMS, ids=lambda saved: saved.name)
def test_a_file_gives_the_bytes_that_the_command_writes(client, saved, tmp_path):
    parts = form(saved.content, saved.name, saved.model)
    read = client.post("/files/read", files=parts, params=saved.options).raise_for_status().json()
    decoded = client.post("/decode", json={"model": MODELS[saved.model], **read["fields"]})
    assert decoded.json()["path"] == saved.path

    expected = saved.decoded_by_command(tmp_path, read["suffix"])
    assert client.post("/files/decode", files=parts, params=saved.options).content == expected
    route = f"/models/files-{saved.model}/decode"
    assert client.post(route, content=saved.content, params=saved.options).content == expected


def test_curl_sends_a_file_as_it_is(server):
    command = [system_program("curl"), "-sS", "--noproxy", "*", "--data-binary", "@-"]
    command += ["-w", "%{content_type}", f"{server.url}/models/files-river/decode?allow=0=high"]
    answer = subprocess.check_output(command, input=GERMAN, text=True).splitlines()
    assert answer[:2] == ["date;flow;state", "2023-01-01;1,5;high"]
    assert answer[-1] == "text/csv; charset=utf-8"


@pytest.mark.parametrize("route", ["/models/files-river/decode", "/files/columns"])
def test_a_lone_file_may_be_the_body_or_in_a_form(client, route):
    as_body = client.post(route, content=PLAIN).raise_for_status()
    assert client.post(route, files=form(PLAIN)).content == as_body.content


def test_the_example_of_the_api_reference_is_decoded(client):
    route = client.get("/openapi.json").json()["paths"]["/models/{id}/decode"]["post"]
    [example] = route["requestBody"]["content"]["text/csv"]["examples"].values()
    answer = client.post("/models/files-weather/decode", content=example["value"])
    assert answer.text.splitlines()[1] == "Mon,soggy,rainy"


def test_a_fit_is_the_commands(client):
    river = ROOT / "examples/data/river.csv"
    options = {"emission": "gaussian", "n-states": "2-3"}
    fit = client.post("/files/fit", files=form(river.read_bytes()), params=options).json()
    assert fit["model"] == json.loads(output("fit", river, "--emission=gaussian", "--n-states=2-3"))
    assert [one["n_states"] for one in fit["report"]["candidates"]] == [2, 3]


def test_columns_come_with_a_family_that_suits_them(client):
    table = "day;level;calls;sky\n" + "".join(
        f"2023-01-{n + 1:02};{20 + n % 3},{n % 7};{n % 4};{'ab'[n % 2]}\n" for n in range(20)
    )
    preview = client.post("/files/columns", files=form(table)).json()
    assert preview["rows"] == 20
    assert {column["name"]: column["family"] for column in preview["columns"]} == {
        "day": None,
        "level": "gaussian",
        "calls": "poisson",
        "sky": "categorical",
    }


def test_a_long_gap_parts_sequences_that_are_read_with_their_times(client):
    days = [f"2023-{month:02}-{day:02}" for month in (1, 6) for day in range(1, 6)]
    parts = form("date,flow\n" + "".join(f"{day},1\n" for day in days), model="river")
    read = client.post("/files/read?number=1", files=parts).json()
    assert (read["names"], read["times"], read["whole"]) == (["line 2", "line 7"], days[5:], False)
    refusal(client.post("/files/read?number=2", files=parts), 422, "bad_file")
    notes = client.post("/files/decode", files=parts).headers["statepath-notes"]
    assert json.loads(notes) == read["notes"] != []


def test_a_refusal_names_the_place_and_the_cause(client):
    route = "/models/files-river/decode"
    problem = refusal(client.post(route, content=PLAIN.replace("9.5", "nine")), 422, "bad_file")
    assert "line 4" in problem["detail"]
    problem = refusal(
        client.post(route + "?includ=marginals", content=PLAIN), 422, "invalid_request"
    )
    assert "'include'" in problem["detail"]
    refusal(client.post(route + "?n-best=101", content=PLAIN), 413, "too_large")
    refusal(client.post("/models/nobody/decode", content=PLAIN), 404, "model_not_found")
    refusal(client.post("/files/decode", content=PLAIN), 400, "malformed_http")
    problem = refusal(client.post("/files/decode", files=form(PLAIN)), 422, "invalid_request")
    assert "lacks the field 'model'" in problem["detail"]
    parts = form(PLAIN) | {"model": ("model.json", '{"kind": "hmn"}')}
    problem = refusal(client.post("/files/decode", files=parts), 422, "invalid_model")
    assert problem["pointer"] == "/model/kind"


def test_nothing_can_name_a_path_on_the_server(client, tmp_path):
    (secret := tmp_path / "secret.json").write_text(json.dumps(MODELS["river"]))
    route = "/models/files-river/decode"
    for option in ("output", "output-dir", "plot", "mask", "start", "report", "scheduler", "url"):
        for path, parts in [
            ("/files/fit", form(PLAIN)),
            ("/files/decode", form(PLAIN, model="river")),
        ]:
            problem = refusal(
                client.post(path, files=parts, params={option: secret}), 422, "invalid_request"
            )
            assert "There is no option" in problem["detail"]
    parts = form(PLAIN) | {"model": ("model.json", json.dumps(str(secret)))}
    refusal(client.post("/files/decode", files=parts), 422, "invalid_model")
    named = client.post("/files/decode", files=form(PLAIN, str(tmp_path / "x.csv"), "river"))
    assert named.content == client.post(route, content=PLAIN).content
    assert list(tmp_path.iterdir()) == [secret]


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(client):
    member = gzip.compress(b"1\n" * 2**23)  # Members may follow one another.
    bomb = gzip.compress(b"flow\n") + member * 256
    assert len(bomb) < 2**23
    refusal(client.post("/models/files-river/decode", content=bomb), 413, "too_large")

    cells = pl.DataFrame({"flow": pl.repeat("1" * 2**16, 2**16, dtype=pl.Categorical, eager=True)})
    bomb = written(cells.write_parquet)
    assert len(bomb) < 2**20
    refusal(client.post("/files/columns", files=form(bomb, "x.parquet")), 413, "too_large")


def test_a_read_only_key_may_decode_files_but_not_fit_them(tmp_path):
    with serving(tmp_path, api_keys="full", read_only_api_keys="reader", max_steps=3) as server:

        def post(path, **body):
            return server.client.post(path, headers={"Authorization": "Bearer reader"}, **body)

        short = PLAIN.rpartition("2023")[0]
        refusal(server.client.post("/files/columns", files=form(short)), 401, "unauthorized")
        refusal(post("/files/fit", files=form(short)), 403, "forbidden")
        refusal(post("/models/river/decode", content=short), 404, "model_not_found")
        for path in ("/files/read", "/files/decode"):
            assert post(path, files=form(short, model="river")).is_success
            refusal(post(path, files=form(PLAIN, model="river")), 413, "too_large")


def test_damaged_files_and_odd_options_never_fail_the_service(client):
    random = np.random.default_rng(0)
    paths = client.get("/openapi.json").json()["paths"]
    odd = [
        "",
        "0",
        "-1",
        "2",
        "1-3",
        "flow",
        "date",
        "*",
        ",",
        "\0",
        "é",
        "%",
        "9" * 30,
        "a=b",
        "true",
    ]

    def pick(choices):
        return choices[random.integers(len(choices))]

    def damaged(content):
        at = random.integers(len(content))
        insert = pick([b"", b"\0", b'"', b"\n", b",", b"\xff", b"1e999", random.bytes(3)])
        return content[:at] + insert + content[at + pick([0, 1, 5, len(content)]) :]

    def value(schema):
        return pick(schema.get("anyOf", [schema])[0].get("enum", odd))

    statuses = set()
    slow = (".parquet", ".arrow", ".xlsx")  # Each is read by a process of its own.
    for saved in FORMS + [one for one in FORMS if not one.name.endswith(slow)] * ROUNDS:
        path = pick(
            ["/files/columns", "/files/read", "/files/decode", "/files/decode", "/files/fit"]
        )
        options = saved.options | ({"emission": "gaussian", "n_states": 2} if "fit" in path else {})
        for _ in range(random.integers(3)):
            parameter = pick(paths[path]["post"]["parameters"])
            options[parameter["name"]] = value(parameter["schema"])
        content = damaged(saved.content) if random.random() < 0.7 else saved.content
        model = saved.model if random.random() < 0.8 else pick(list(MODELS))
        parts = form(content, saved.name, model if path[-4:] in ("read", "code") else None)
        request = client.build_request("POST", path, files=parts, params=options)
        body = damaged(request.read()) if random.random() < 0.1 else request.read()
        headers = {"Content-Type": request.headers["content-type"]}
        response = client.post(request.url, content=body, headers=headers)
        assert response.status_code < 500, (path, options, model, content)
        statuses.add(response.status_code)
    assert {200, 422} <= statuses
