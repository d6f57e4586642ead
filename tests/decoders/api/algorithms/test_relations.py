"""What must hold between algorithms and between kinds, on sequences too long to enumerate."""

from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from decoders.api.algorithms import ALGORITHMS
from tests.support.formulas import Formulas
from tests.support.oracle import ROUNDING, close
from tests.support.strategies import decode, requests

LONG = st.integers(1, 40)


@settings(max_examples=150)
@given(requests(steps=LONG), st.sampled_from(["paper", "joint"]))
def test_no_algorithm_scores_above_viterbi(request_, arc_weights):
    try:
        best = decode(request_).score
    except decoders.NoPath:
        best = None
    # Brute force has its own tests, and at these lengths is slow where it is not refused.
    for algorithm in ALGORITHMS.keys() - {"brute_force"}:
        run = partial(decode, request_, algorithm=algorithm, arc_weights=arc_weights)
        heuristic = algorithm.startswith("longest_path")
        if heuristic and not heuristics_apply(request_, arc_weights):
            with pytest.raises(decoders.Unsupported):
                run()
        elif best is None:
            with pytest.raises(decoders.NoPath):
                run()
        elif heuristic and forbids_anything(request_):  # only then may it get stuck
            with suppress(decoders.DeadEnd):
                assert run().score <= best
        else:
            assert run().score <= best


def heuristics_apply(request, arc_weights):
    formulas = Formulas(request)
    if formulas.semi_markov or request["model"].get("second_order") is not None:
        return False
    states = range(len(formulas.start))
    starts = (formulas.start[j] > -np.inf and formulas.may_follow(None, j) for j in states)
    return arc_weights == "joint" or all(starts)


def forbids_anything(request):
    formulas = Formulas(request)
    steps, states = formulas.obs.shape
    pairs = list(product(range(states), repeat=2))
    moves = [formulas.move(t, (i,) * t + (j,)) for t in range(1, steps) for i, j in pairs]
    factors = np.concatenate([formulas.start, formulas.end, formulas.obs, moves], axis=None)
    return bool(request["model"].get("tag_scheme")) or factors.min() == -np.inf


def as_hsmm(hmm, longest):
    """Stays become geometric lengths. The last column holds the whole tail."""
    moves = np.array(hmm["transitions"])
    stay = moves.diagonal()[:, None]
    lengths = stay ** np.arange(longest)
    lengths[:, :-1] *= 1 - stay
    leave = (moves - np.diagflat(stay)) / np.where(stay < 1, 1 - stay, 1)
    duration = {"type": "table", "probabilities": lengths}
    return hmm | {"kind": "hsmm", "transitions": leave, "duration": duration, "censoring": "end"}


@settings(max_examples=100)
@given(
    requests(["hmm"], without=["second_order", "step_transitions"], steps=LONG), st.integers(0, 3)
)
def test_an_hmm_equals_the_hsmm_with_geometric_lengths(chain, spare):
    twin = chain | {"model": as_hsmm(chain["model"], len(chain["observations"]) + spare)}
    options = {"n_best": 3, "include": ["log_likelihood", "marginals", "filtered"]}
    try:
        expected = decode(chain, **options)
    except decoders.NoPath as error:
        with pytest.raises(decoders.NoPath) as refusal:
            decode(twin)
        assert refusal.value.step == error.step  # noqa: PT017
        return
    result = decode(twin, **options)
    scores = [one.score for one in expected.alternatives]
    assert [one.score for one in result.alternatives] == close(scores)
    for part in options["include"]:
        assert getattr(result, part) == close(getattr(expected, part))
    if len(scores) == 1 or scores[0] - scores[1] > ROUNDING:
        assert result.path.tolist() == expected.path.tolist()
