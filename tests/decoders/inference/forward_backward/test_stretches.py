"""Stretches of time in the lanes give what the passes give, on any number of threads."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest

import decoders
from decoders.api.options import options_of
from decoders.api.posing import pose
from decoders.api.posteriors import confidence_blocks
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions
from decoders.inference import paths
from decoders.inference.forward_backward import forward_backward, stretches
from decoders.inference.forward_backward.posteriors import SumTask
from tests.support.forms import without_stretches

WANTED = ["marginals", "counts", "filtered", "predicted", "step_log_likelihoods", "confidence"]


def job(random, states, steps, sequences, stay, sharpness):
    """A sticky chain, with gaps and outliers in its scores."""
    matrix = stay * np.eye(states) + (1 - stay) * random.dirichlet(np.ones(states), states)
    start, end = random.normal(size=(2, states))
    obs = sharpness * random.normal(size=(steps, states))
    obs[random.random(steps) < 0.1] = 0.0
    obs[random.integers(steps, size=3), 0] = [-1e30, -np.inf, -1e9]
    offsets = np.sort([0, *random.integers(steps + 1, size=sequences - 1), steps])
    factors = Factors(start, DenseTransitions(np.log(matrix)), end, None, states)
    return factors, EmissionScores.of_table(obs), offsets


def outputs(found, path):
    rated = found.along(path, paths.segments(path, None, found.task.offsets))
    tables = found.marginals, found.filtered, found.predicted, found.step_log_likelihoods
    return found.log_likelihoods, *tables, *found.counts[:3], *rated[:3]


@pytest.mark.parametrize("sequences", [1, 7, 900])
@pytest.mark.parametrize(
    ("states", "steps", "stay", "sharpness"),
    [
        (2, 257, 0.5, 1),
        (2, 140_001, 0.9, 1),
        (3, 100_000, 0.98, 0.1),  # it forgets so slowly that a guess needs a long run
        (5, 3_000, 1 - 1e-12, 0.01),  # it never forgets, so each stretch waits for the one before
        (8, 40_000, 0.9, 3),
        (19, 9_000, 0.5, 1),
        (70, 2_500, 0.0, 1),
    ],
)
def test_every_output_is_that_of_the_passes(states, steps, stay, sharpness, sequences):
    random = np.random.default_rng([states, sequences])
    arguments = (
        *job(random, states, steps, sequences, stay, sharpness),
        WANTED,
        random.normal(size=sequences),
    )
    with without_stretches():
        passes = forward_backward(*arguments)
    path = passes.marginals.argmax(axis=1)
    alone, threaded = (
        outputs(stretches.in_stretches(SumTask(*arguments), n), path) for n in (1, 3)
    )
    for found, other, expected in zip(alone, threaded, outputs(passes, path), strict=True):
        np.testing.assert_array_equal(found, other)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-11)


def test_a_wrong_guess_at_a_join_is_repaired():
    arguments = *job(np.random.default_rng(0), 3, 200_000, 1, 0.9, 1), ["marginals", "counts"]
    expected = forward_backward(*arguments)

    def guess(self, number):
        self.joins[number, stretches.ALPHA_IN] = self.joins[number - 1, stretches.BETA_IN] = 1, 0, 0

    with patch.object(stretches.StretchRun, "_guess", guess):
        found = stretches.in_stretches(SumTask(*arguments), 1)
    np.testing.assert_allclose(found.marginals, expected.marginals, atol=1e-12)
    np.testing.assert_allclose(found.counts.transitions, expected.counts.transitions, rtol=1e-12)


def test_a_long_chain_that_never_forgets_is_left_to_the_passes():
    arguments = job(np.random.default_rng(0), 3, 150_000, 1, 1 - 1e-12, 0.001)
    assert stretches.in_stretches(SumTask(*arguments, ["marginals"]), 1) is None


ONWARD = {"transitions": np.eye(8) * 0.9999 + np.eye(8, k=1) * 1e-4 + np.diag([0] * 7 + [1e-4])}
POISSON = {"kind": "hsmm", "duration": {"type": "poisson", "rates": np.arange(1, 9), "max": 12}}


@pytest.mark.parametrize("fields", [{}, ONWARD, POISSON], ids=["dense", "onward", "semi-Markov"])
def test_confidence_needs_no_table_and_comes_in_blocks(fields, monkeypatch):
    for module in ("passes", "stretches"):
        monkeypatch.setattr(f"decoders.inference.forward_backward.{module}.BLOCK_CELLS", 2**13)
    monkeypatch.setattr(stretches, "CELLS", 2**13)
    random, steps = np.random.default_rng(0), 150_000
    emission = {"type": "categorical", "probabilities": random.dirichlet(np.ones(4), 8)}
    document = {"kind": "hmm", "transitions": random.dirichlet(np.ones(8), 8), "emission": emission}
    model = decoders.load(document | fields)
    symbols = decoders.sample(model, steps, seed=0).observations
    whole = decoders.decode(model, symbols, include=["marginals", "confidence", "segments"])
    lean = decoders.decode(model, symbols, include=["confidence", "segments"])
    np.testing.assert_allclose(
        lean.confidence, whole.marginals[range(steps), whole.path], atol=1e-11
    )
    np.testing.assert_allclose(lean.segments.probability, whole.segments.probability, atol=1e-11)

    problem, done = pose(model, model.emission.read(symbols, False), options_of()), 0
    path = whole.path.astype(np.uint8)
    tracemalloc.start()
    for first, confidence in confidence_blocks(problem, path):
        assert first == done
        done += len(confidence)
        np.testing.assert_allclose(confidence, lean.confidence[first:done], atol=1e-11)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert done == steps
    assert peak < whole.marginals.nbytes
