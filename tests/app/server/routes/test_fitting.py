import numpy as np

from tests.support.http import refusal

LABELLED = {
    "kind": "hmm",
    "emission": {"type": "categorical"},
    "sequences": [{"observations": list("xxxyy"), "labels": list("aabbb")}],
}


def test_a_fitted_model_decodes_as_it_is(client):
    fit = client.post("/fit", json=LABELLED | {"pseudocount": 0}).json()
    np.testing.assert_allclose(fit["model"]["transitions"], [[0.5, 0.5], [0, 1]])
    assert fit["report"]["stopped_by_budget"] is False
    answer = client.post("/decode", json={"model": fit["model"], "observations": ["x", "y"]})
    assert answer.json()["path"] == ["a", "b"]


def test_a_request_cannot_set_its_own_budget(client):
    for name in ("seconds", "threads", "limits"):
        problem = refusal(client.post("/fit", json=LABELLED | {name: 99}), 422, "invalid_request")
        assert problem["pointer"] == f"/{name}"
