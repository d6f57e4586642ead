from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from scipy.stats import chisquare

import decoders
from tests.support import strategies
from tests.support.oracle import Oracle

DRAWS = 600
EMISSION = {"type": "categorical", "probabilities": [[0.9, 0.1], [0.2, 0.8]]}
HMM = {"kind": "hmm", "initial": [0.3, 0.7], "transitions": [[0.6, 0.4], [0.2, 0.8]]}
HSMM = HMM | {
    "kind": "hsmm",
    "duration": {"type": "table", "probabilities": [[0.2, 0.3, 0.5], [0.6, 0, 0.4]]},
}
CRF = {"kind": "crf", "initial": [1, 0], "transitions": [[0.5, 1], [-0.5, 0]]}
SEMI_CRF = CRF | {"kind": "semi_crf", "duration": {"type": "table", "weights": [[0, 2], [1, 0]]}}


@pytest.mark.parametrize(
    "document",
    [
        HMM,
        HMM | {"final": [0.9, 0.1]},
        HMM | {"second_order": [[[0.5, 0.5], [0.7, 0.3]], [[0.2, 0.8], [1, 0]]]},
        HSMM | {"censoring": "end"},
        HSMM | {"censoring": "both"},
        HSMM | {"censoring": "start", "final": [1, 0.5]},
        CRF,
        SEMI_CRF,
    ],
)
def test_paths_come_as_often_as_enumeration_says(document):
    document = document | {"emission": EMISSION}
    oracle, model = Oracle({"model": document, "observations": [None] * 4}), decoders.load(document)
    expected = Counter()
    for candidate in oracle.ranked:
        expected[tuple(candidate.path)] += DRAWS * oracle.path_probability(candidate)
    seen = Counter(tuple(decoders.sample(model, 4, seed=n).path.tolist()) for n in range(DRAWS))
    assert seen.keys() <= expected.keys()
    assert chisquare([seen[path] for path in expected], list(expected.values())).pvalue > 1e-3


@given(strategies.requests(emissions=["categorical", "gaussian"], without=["allowed_states"]))
def test_a_sample_is_possible_and_can_be_decoded_as_it_is(request):
    model, steps = decoders.load(request["model"]), len(request["observations"])
    oracle = Oracle({"model": request["model"], "observations": [None] * steps})
    if not oracle.ranked:
        with pytest.raises(decoders.NoPath):
            decoders.sample(model, steps, seed=1)
        return
    path, observations = decoders.sample(model, steps, seed=1)
    assert oracle.candidate(path.tolist()).score > -np.inf
    assert len(decoders.decode(model, observations).path) == steps
    np.testing.assert_equal(decoders.sample(model, steps, seed=1).observations, observations)


def test_a_long_left_to_right_sample_ends_where_it_must():
    document = HMM | {"initial": [1, 0], "transitions": [[0.5, 0.5], [0, 0]], "final": [0, 1]}
    path = decoders.sample(decoders.load(document | {"emission": EMISSION}), 5000).path
    assert path.tolist() == [0] * 4999 + [1]


@pytest.mark.parametrize("fields", [{"length": -1}, {"length": 2.0}, {"length": 2, "seed": -1}])
def test_a_bad_number_is_refused(fields):
    with pytest.raises(decoders.InvalidRequest):
        decoders.sample(decoders.load(HMM | {"emission": EMISSION}), **fields)
