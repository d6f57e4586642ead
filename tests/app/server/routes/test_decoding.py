"""What HTTP adds to the core: names, nulls, packed arrays, and answers of any size."""

import json

import numpy as np
import pytest

from tests.support.http import example, refusal, strict_json, unpacked

WEATHER, ACTIVITY, ENTITIES = map(example, ("weather", "activity", "entities"))
ARRAYS = ["step_scores", "backpointers", "trellis", "marginals", "filtered", "confidence"]
FREE = {"kind": "crf", "states": ["a", "b", "c"], "emission": {"type": "log_scores"}}


def post(client, route="/decode", **request):
    response = client.post(route, content=json.dumps(request))
    assert response.status_code == 200, response.text
    return strict_json(response)


def test_only_what_is_asked_for_comes_back(client):
    always = {"model_digest", "states", "algorithm", "path", "score"}
    assert post(client, **WEATHER, include=[]).keys() == always
    assert post(client, **WEATHER).keys() - always == {"step_scores", "backpointers"}
    added = {"step_scores", "backpointers", "durations", "segments"}
    assert post(client, **ACTIVITY).keys() - always == added


def test_minus_infinity_is_read_as_python_writes_it_and_written_as_null(client):
    answer = post(client, model=FREE, observations=[[-np.inf, 1, None]], include=["trellis"])
    assert answer["trellis"] == [[None, 1, None]]


def test_packed_arrays_hold_what_the_lists_do(client):
    lists = post(client, **ACTIVITY, include=ARRAYS, n_best=2)
    packs = post(client, **ACTIVITY, include=ARRAYS, n_best=2, arrays="packed")
    for name in [*ARRAYS, "durations"]:
        expected = np.nan_to_num(np.array(lists[name], float), nan=-np.inf)
        np.testing.assert_array_equal(unpacked(packs[name]), expected)
    for named, packed in zip(*([a, *a["alternatives"]] for a in (lists, packs)), strict=True):
        assert [packs["states"][state] for state in unpacked(packed["path"])] == named["path"]


@pytest.mark.parametrize("missing", [[], [29_000]])
def test_a_long_sequence(client, missing):
    """With no transitions to speak of, the best path takes each step's best state."""
    scores = np.random.default_rng(0).normal(size=(30_000, 3))
    scores[missing] = 0
    steps = [None if t in missing else row for t, row in enumerate(scores.tolist())]
    answer = post(client, model=FREE, observations=steps, include=["step_scores", "segments"])
    path = ["abc"[state] for state in scores.argmax(1)]
    assert answer["path"] == path
    np.testing.assert_allclose(answer["step_scores"], scores.max(1).cumsum(), atol=1e-9)
    assert [s["state"] for s in answer["segments"] for _ in range(s["start"], s["end"])] == path


def test_names_cost_no_memory_for_the_features_that_are_off(client):
    features = [f"f{n}" for n in range(40_000)]
    emission = {"type": "linear", "features": features, "weights": {"b": {"f7": 1}}}
    steps = [["f7"], ["f8"]] * 5_000
    answer = post(client, model=FREE | {"emission": emission}, observations=steps, include=[])
    assert answer["path"] == ["b", "a"] * 5_000


def test_a_batch_echoes_ids_and_keeps_failures_apart(client):
    good = {"observations": WEATHER["observations"]}
    sequences = [good | {"id": "first"}, {"id": 0, "observations": ["dry", "wet"]}, {}, good]
    first, bad, empty, last = post(
        client, "/decode/batch", model=WEATHER["model"], sequences=sequences
    )["results"]
    assert first == last | {"id": "first"}
    assert last.items() <= post(client, **WEATHER).items()
    assert (bad["id"], bad["error"]["status"], bad["error"]["step"]) == (0, 422, 1)
    assert bad["error"]["pointer"] == "/sequences/1/observations/1"
    assert empty["error"]["code"] == "invalid_request"


@pytest.mark.parametrize("label", [[1], True, 2**64, "x" * 257])
def test_a_bad_id_fails_its_own_item(client, label):
    sequences = [{"id": label, "observations": []}, {"observations": []}]
    bad, good = post(client, "/decode/batch", model=FREE, sequences=sequences)["results"]
    assert (bad["error"]["pointer"], "id" in bad, good["path"]) == ("/sequences/0/id", False, [])


def test_a_large_padded_batch(client):
    rng = np.random.default_rng(0)
    scores, mask = rng.normal(size=(2_000, 6, 3)), rng.random((2_000, 6)) < 0.7
    request = {"model": FREE, "observations": scores.tolist(), "mask": mask.tolist()}
    results = post(client, "/decode/batch", **request)["results"]
    best = np.array(FREE["states"])[scores.argmax(2)]
    assert [r["path"] for r in results] == [b[m].tolist() for b, m in zip(best, mask, strict=True)]


def test_a_stream_gives_the_offline_path(client):
    settled, cursor, steps = [], None, ACTIVITY["observations"]
    for t, step in enumerate(steps):
        fields = {"observations": [step], "cursor": cursor, "final": t == len(steps) - 1}
        answer = post(client, "/decode/stream", model=ACTIVITY["model"], **fields)
        assert answer["offset"] == len(settled)
        settled, cursor = settled + answer["settled"], answer["cursor"]
        assert len(settled) + len(answer["tentative"]) == t + 1
    assert (settled, cursor) == (post(client, **ACTIVITY)["path"], None)


def test_a_cursor_of_another_model_is_refused(client):
    cursor = post(client, "/decode/stream", **WEATHER)["cursor"]
    response = client.post("/decode/stream", json=ACTIVITY | {"cursor": cursor})
    assert refusal(response, 422, "invalid_request")["pointer"] == "/cursor"


@pytest.mark.parametrize("arrays", ["json", "packed"])
@pytest.mark.parametrize("length", [0, 5, 30_000])
@pytest.mark.parametrize("model", [WEATHER["model"], ACTIVITY["model"]], ids=["hmm", "hsmm"])
def test_a_sample_repeats_and_can_be_decoded_as_it_is(client, model, length, arrays):
    drawn = post(client, "/sample", model=model, length=length, seed=1, arrays=arrays)
    assert drawn == post(client, "/sample", model=model, length=length, seed=1, arrays=arrays)
    answer = post(client, model=model, observations=drawn["observations"], include=[])
    assert len(answer["path"]) == length
