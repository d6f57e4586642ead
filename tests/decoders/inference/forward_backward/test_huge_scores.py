"""A huge score at any step costs no probability its digits. Paths are scored in exact fractions."""

import sys
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given, reject, settings

import decoders
from decoders.api.options import options_of
from decoders.api.posing import pose
from decoders.inference.forward_backward import forward_backward
from tests.decoders.api.algorithms.test_outliers import ExactOracle, with_outliers
from tests.support.forms import in_both_forms, in_small_blocks
from tests.support.oracle import Oracle, close, triples
from tests.support.strategies import decode

PARTS = ["log_likelihood", "marginals", "filtered", "confidence", "segments"]
LOWEST = -sys.float_info.max


class RelativeOracle(ExactOracle):
    """Each candidate's score is what it lacks of the best one's, which is exact before rounding."""

    def possible(self, steps, **how):
        found = super().possible(steps, **how)
        if found and not how:
            self.top = found[0].score
        gaps = (float(max(one.score - found[0].score, -(10**6))) for one in found)
        return [one._replace(step_scores=(gap,)) for one, gap in zip(found, gaps, strict=True)]


def check(request, algorithm="viterbi"):
    oracle = RelativeOracle(request)
    if not oracle.ranked:
        reject()
    tagged = ["entities"] if "tag_scheme" in request["model"] else []
    result = decode(request, algorithm=algorithm, include=PARTS + tagged)
    assert result.log_likelihood == close(float(oracle.top) + oracle.log_likelihood)
    assert result.marginals == close(oracle.marginals)
    alone = decode(request, include=PARTS[:2])  # which may take a shorter way
    assert alone.log_likelihood == close(result.log_likelihood)
    assert alone.marginals == close(oracle.marginals)
    assert result.filtered == close(oracle.filtered)
    assert result.confidence == close(oracle.marginals[range(oracle.steps), result.path])
    segments = triples(result.segments)
    assert result.path_probability == close(
        oracle.probability(lambda one: oracle.segments(one) == segments)
    )
    assert result.segments.probability == close([oracle.segment_probability(*s) for s in segments])
    if tagged:
        expected = [oracle.entity_probability(*entity) for entity in triples(result.entities)]
        assert result.entities.probability == close(expected)
    return oracle, result


@settings(max_examples=100)
@given(with_outliers())
def test_every_probability_equals_exact_enumeration(request_):
    check(request_)


@settings(max_examples=25)
@given(with_outliers())
def test_so_it_does_from_checkpoints(request_):
    with in_small_blocks():
        check(request_)


@settings(max_examples=25)
@given(with_outliers())
def test_the_posterior_decoders_choose_by_the_exact_marginals(request_):
    oracle, result = check(request_, "posterior")
    assert result.confidence == close(oracle.marginals.max(axis=1))
    best = max(oracle.marginals[range(oracle.steps), one.path].prod() for one in oracle.ranked)
    assert check(request_, "posterior_viterbi")[1].confidence.prod() == close(best)


@settings(max_examples=40)
@given(with_outliers(without=["second_order"]))
def test_expected_counts_equal_exact_enumeration(request_):
    oracle, model = RelativeOracle(request_), decoders.load(request_["model"])
    assume(oracle.ranked)
    own = (request_.get(name) for name in ("allowed_states", "step_transitions"))
    problem = pose(model, model.emission.read(request_["observations"], False), options_of(), *own)
    counts = forward_backward(
        problem.factors, problem.emissions, problem.offsets, ["counts"]
    ).counts
    transitions, lengths = np.zeros(counts.transitions.shape), np.zeros((model.n_states, 8))
    for one in oracle.ranked:
        for before, after in pairwise(one.segments):
            transitions[before[0], after[0]] += oracle.path_probability(one)
        for state, start, end in one.segments:
            lengths[state, end - start - 1] += oracle.path_probability(one)
    assert counts.transitions == close(transitions)
    if model.semi_markov:
        assert counts.durations.sum(axis=0) == close(lengths[:, : counts.durations.shape[2]])


@pytest.mark.parametrize("fill", [2.0**31 - 1, 9.97e36])
def test_a_run_of_fill_values_that_no_one_segment_can_cover(fill):
    """Some step of the run must take the state that it disfavours, and any one may."""
    model = {
        "kind": "hsmm",
        "transitions": [[0, 1], [1, 0]],
        "duration": {"type": "table", "probabilities": [[0.6, 0.4], [0.3, 0.7]]},
        "emission": {"type": "gaussian", "means": [0, 5], "variances": [1, 1.5]},
    }
    check({"model": model, "observations": [2.4, fill, fill, fill, 2.6, 2.2]})


@in_both_forms
@pytest.mark.parametrize("kind", ["crf", "semi_crf"])
def test_rows_of_the_lowest_float_tell_nothing_even_if_their_sum_overflows(form, kind):
    model = {"kind": kind, "transitions": [[0.3, -1], [0, 1]], "emission": {"type": "log_scores"}}
    if kind == "semi_crf":
        model["duration"] = {"type": "table", "weights": [[0, 1], [0.5, 0]]}
    steps = np.array([[1, 0], [0, 0], [0.2, 0.7], [0, 0], [2, 0]])
    oracle = Oracle({"model": model, "observations": steps.tolist()})
    steps[[1, 3]] = LOWEST
    with form():
        result = decode({"model": model, "observations": steps}, include=PARTS)
    assert result.marginals == close(oracle.marginals)
    assert result.filtered == close(oracle.filtered)
    assert result.path_probability == close(oracle.path_probability(oracle.best))
    assert result.log_likelihood == LOWEST


def test_a_penalty_that_every_path_must_take_does_not_bend_the_draws():
    """State 2 is the likeliest start by far, but cannot go on."""
    transitions = [[0, 1, None], [0.5, 0, None], [None] * 3]
    emission = {"type": "categorical", "probabilities": [[1.0]] * 3}
    document = {"kind": "crf", "transitions": transitions, "emission": emission}
    oracle = Oracle({"model": document | {"initial": [0, 0, None]}, "observations": [0] * 3})
    model = decoders.load(document | {"initial": [-1e30, -1e30, 0], "final": [-1e30] * 3})
    drawn = Counter(tuple(decoders.sample(model, 3, seed=seed).path) for seed in range(800))
    for one in oracle.ranked:
        assert drawn[one.path] / 800 == pytest.approx(oracle.path_probability(one), abs=0.05)
