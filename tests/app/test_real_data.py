"""A genome and a sensor home, against a peer and against published figures."""

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from benchmarks.house_a import PSEUDOCOUNT, STATES, counted_hmm, folds
from tests.support.data import data_path
from tests.support.oracle import close, runs
from tests.support.streams import joined, streamed

PUBLISHED_HMM, PUBLISHED_HSMM = 92.3, 91.8  # mean accuracy in percent, on `change` features


@pytest.fixture(scope="module")
def house():
    return list(folds(data_path("kasteren")))


def decoded(client, model, observations):
    response = client.post("/decode", json={"model": model, "observations": observations})
    assert response.status_code == 200, response.text
    return response.json()


def accuracy(house, decode):
    """The mean over days, in percent. `decode(observations, other days)` gives a path."""
    return 100 * np.mean([(day.labels == decode(day.changes, rest)).mean() for day, rest in house])


def test_lambda_phage_scores_what_hmmlearn_finds(client):
    bases = "".join(data_path("classic/lambda_phage.fa").read_text().splitlines()[1:])
    initial, moves = [0.5, 0.5], [[0.9998, 0.0002], [0.0002, 0.9998]]
    content = [[0.27, 0.21, 0.2, 0.32], [0.25, 0.25, 0.3, 0.2]]
    emission = {"type": "categorical", "symbols": [*"ACGT"], "probabilities": content}
    model = {"kind": "hmm", "initial": initial, "transitions": moves, "emission": emission}
    peer = CategoricalHMM(2, n_features=4)
    peer.startprob_, peer.transmat_, peer.emissionprob_ = map(np.array, (initial, moves, content))
    score, path = peer.decode([["ACGT".index(base)] for base in bases])

    answer = decoded(client, model, bases)
    assert len(answer["path"]) == 48_502
    assert answer["score"] == close(score)
    assert len(runs(answer["path"])) == len(runs(path)) > 1


def test_the_hmm_of_house_a_has_the_published_accuracy(client, house):
    def decode(changes, days):
        return decoded(client, counted_hmm(days), changes.tolist())["path"]

    assert round(accuracy(house, decode), 1) == PUBLISHED_HMM


def counted_hsmm(days):
    """As published: the benchmark's segments, self-transitions, and lengths in five bins."""
    moves, states, lengths = np.full((STATES, STATES), PSEUDOCOUNT), [], []
    for _, labels, starts in days:
        np.add.at(moves, (labels[starts[:-1]], labels[starts[1:]]), 1)
        states += labels[starts].tolist()
        lengths += np.diff(starts, append=len(labels)).tolist()
    table = np.zeros((STATES, max(lengths)))
    for state in range(STATES):
        own = np.array(lengths)[np.equal(states, state)] - 1
        width = own.max() // 5 + 1
        counts = np.bincount(own // width) + PSEUDOCOUNT
        table[state, : own.max() + 1] = counts.repeat(width)[: own.max() + 1]
    duration = {"type": "table", "probabilities": table.tolist()}
    segments = {"kind": "hsmm", "transitions": moves.tolist(), "duration": duration}
    return counted_hmm(days) | segments | {"censoring": "end"}


def test_an_hsmm_of_house_a_comes_near_the_published_one(client, house):
    def decode(changes, days):
        return decoded(client, counted_hsmm(days), changes.tolist())["path"]

    # The published run also took its longest duration from the day under test.
    assert accuracy(house, decode) == pytest.approx(PUBLISHED_HSMM, abs=0.5)


def test_house_a_streamed_slice_by_slice_with_a_lag_of_five(house):
    def decode(changes, days):
        request = {"model": counted_hmm(days), "observations": changes}
        return joined(streamed(request, range(1, len(changes)), max_lag=5))

    assert accuracy(house, decode) >= 84
