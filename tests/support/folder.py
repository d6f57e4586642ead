"""Small models, and the folder that the tests of files work in."""

import json
from pathlib import Path

import pytest

from tests.support.http import example


def sticky(**emission):
    """Its states are so far apart that the right path can be read off the observations."""
    transitions = [[0.9, 0.1], [0.1, 0.9]]
    return {
        "kind": "hmm",
        "states": ["low", "high"],
        "transitions": transitions,
        "emission": emission,
    }


def tagger(**emission):
    return {"kind": "crf", "states": ["O", "B-X"], "emission": emission}


MODELS = {
    "weather": example("weather")["model"],
    "flow": sticky(
        type="gaussian",
        features=["flow", "rain"],
        means=[[0, 50], [50, 0]],
        variances=[[1, 1], [1, 1]],
    ),
    "unnamed": sticky(type="poisson", rates=[2, 40]),
    "bases": sticky(
        type="categorical", symbols=list("ACGT"), probabilities=[[0.5, 0, 0, 0.5], [0, 0.5, 0.5, 0]]
    ),
    "tags": tagger(type="linear", weights={"B-X": {"word[-1]=the": 2}, "O": {"pos[0]=#": 3}}),
    "logits": tagger(type="log_scores"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in an empty folder but for the models above, as NAME.json."""
    monkeypatch.chdir(tmp_path)
    for variable in ("STATEPATH_URL", "STATEPATH_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    for name, document in MODELS.items():
        Path(f"{name}.json").write_text(json.dumps(document))
