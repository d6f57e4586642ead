"""A fill value in a column whose law is the same in all states says no more than a gap there."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import decoders
from decoders.api.pieces import decode_long

STEPS, FILLED, FILL = 12, [3, 4, 11], 9.97e36
STICKY = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]
CHAINS = {
    "hmm": {"kind": "hmm", "transitions": STICKY},
    "second order": {"kind": "hmm", "transitions": STICKY, "second_order": [STICKY] * 3},
    "hsmm": {
        "kind": "hsmm",
        "transitions": (1 - np.eye(3)) / 2,
        "duration": {"type": "table", "probabilities": [[0.5, 0.3, 0.2]] * 3},
    },
}
MEANS, ONES = np.array([[0.0, 1, 2], [0, 4, 3], [0, 8, 5]]), np.ones((3, 3))
NAMED = {"features": ["a", "b", "c"]}
NORMAL = {"type": "gaussian", **NAMED, "means": MEANS, "variances": ONES}
CORRELATED = np.array([[1, 0, 0], [0, 1, 0.5], [0, 0.5, 1]])
MIXTURE = {"type": "gaussian_mixture", **NAMED, "weights": [[0.3, 0.7]] * 3}
MIXTURE["means"] = np.stack([MEANS, MEANS * 1.2], axis=1)
GAMMA = {"type": "gamma", **NAMED, "shapes": 1 + 2 * MEANS, "scales": ONES / 2}
SLOPES = {"covariates": ["b[-1]"], "slopes": MEANS[:, :, None] / 50}
PARTS = [
    {"type": "gaussian", "features": ["a"], "means": [0] * 3, "variances": [1] * 3},
    {"type": "gaussian", "features": ["b", "c"], "means": MEANS[:, 1:], "variances": ONES[:, 1:]},
]
EMISSIONS = {
    "diagonal": NORMAL,
    "full": NORMAL | {"variances": None, "covariances": [CORRELATED] * 3},
    "mixture": MIXTURE | {"variances": np.ones((3, 2, 3))},
    "full mixture": MIXTURE | {"covariances": [[CORRELATED] * 2] * 3},
    "lagged": NORMAL | SLOPES,
    "gamma": GAMMA,
    "lagged gamma with zeros": GAMMA | SLOPES | {"zero_probabilities": ONES / 10},
    "parts": {"type": "independent", "parts": PARTS},
}


def table(value, steps=STEPS):
    rows = np.abs(MEANS[np.arange(steps) % 3] + np.random.default_rng(0).normal(size=(steps, 3)))
    rows[FILLED, 0] = value
    return rows


def columns(value, steps=slice(None)):
    return {"columns": dict(zip("abc", table(value)[steps].T, strict=True))}


@pytest.mark.parametrize("emission", EMISSIONS)
@pytest.mark.parametrize("chain", CHAINS)
def test_paths_and_probabilities_are_those_without_the_fill_value(chain, emission):
    model = decoders.load(CHAINS[chain] | {"emission": EMISSIONS[emission]})
    filled, gappy = columns(FILL), columns(np.nan)
    for options in ({"include": []}, {"algorithm": "posterior"}, {"allowed_states": {0: [1]}}):
        expected = decoders.decode(model, gappy, **options).path
        assert_array_equal(decoders.decode(model, filled, **options).path, expected)
    include = ["marginals", "filtered"]
    expected = decoders.decode(model, gappy, include=include)
    for found in decoders.decode_batch(model, [gappy, filled, filled], include=include):
        assert_array_equal(found.path, expected.path)
        assert_allclose(found.marginals, expected.marginals, atol=1e-12)
        assert_allclose(found.filtered, expected.filtered, atol=1e-12)
    first = decoders.decode_stream(model, columns(FILL, slice(4)))
    last = decoders.decode_stream(
        model, columns(FILL, slice(4, None)), cursor=first.cursor, final=True
    )
    assert_array_equal([*first.settled, *last.settled], expected.path)


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("fill", [2.0**16, 2.0**31 - 1])
def test_the_totals_still_count_the_fill_value(chain, fill):
    model = decoders.load(CHAINS[chain] | {"emission": NORMAL})
    include = ["step_scores", "trellis", "terms", "log_likelihood", "step_log_likelihoods"]
    found, gappy = (
        decoders.decode(model, table(value), include=include, n_best=2) for value in (fill, np.nan)
    )
    own = np.isin(np.arange(STEPS), FILLED) * stats.norm.logpdf(fill)
    close = {"rtol": 1e-14, "atol": 1e-12}
    assert_allclose(found.score, gappy.score + own.sum(), **close)
    assert_allclose(found.log_likelihood, gappy.log_likelihood + own.sum(), **close)
    assert_allclose(found.alternatives[1].score, gappy.alternatives[1].score + own.sum(), **close)
    assert_allclose(found.step_scores, gappy.step_scores + own.cumsum(), **close)
    assert_allclose(found.step_log_likelihoods, gappy.step_log_likelihoods + own, **close)
    assert_allclose(found.trellis.T, gappy.trellis.T + own.cumsum(), **close)
    assert_allclose(found.terms[3, ..., 1], gappy.terms[3, ..., 1] + own[3], **close)


def test_a_law_that_only_the_best_states_share():
    emission = NORMAL | {"variances": [[1, 1, 1], [0.5, 1, 1], [1, 1, 1]]}
    model = decoders.load(CHAINS["hmm"] | {"emission": emission})
    assert decoders.decode(model, [[2**31 - 1, 8, 5]]).path.tolist() == [2]


def test_a_transcript_and_a_long_file():
    model = decoders.load(CHAINS["hmm"] | {"emission": NORMAL})
    found = decoders.decode(model, table(FILL), transcript=[0, 1, 2] * 3)
    expected = decoders.decode(model, table(np.nan), transcript=[0, 1, 2] * 3)
    assert_array_equal(found.path, expected.path)
    long = decode_long(model, table(FILL, 50_000))
    assert_array_equal(long.path, decoders.decode(model, table(np.nan, 50_000)).path)
    assert long.score == pytest.approx(3 * stats.norm.logpdf(FILL))
