import numpy as np
import pytest
from hypothesis import assume, given, settings

import decoders
from tests.support.forms import in_both_forms
from tests.support.oracle import Oracle, close, runs, triples
from tests.support.strategies import decode, requests

PARTS = ["step_scores", "segments", "confidence", "backpointers", "trellis"]


def check_scores(result, oracle):
    """The path is scored with its best division, or with its runs if it has none."""
    expected = oracle.candidate(result.path)
    assert result.score == close(expected.score)
    assert result.path_probability == close(oracle.path_probability(expected))
    segments = triples(result.segments)
    assert result.step_scores == close(oracle.candidate(result.path, segments).step_scores)
    assert (oracle.semi_markov and result.feasible) or segments == runs(expected.path)
    assert result.backpointers is result.trellis is None


@in_both_forms
@settings(max_examples=70)
@given(request_=requests(min_steps=1))
def test_posterior_takes_the_likeliest_state_of_each_step(form, request_):
    oracle = Oracle(request_)
    assume(oracle.ranked)
    with form():
        result = decode(request_, algorithm="posterior", include=PARTS)
    assert result.confidence == close(oracle.marginals.max(axis=1))
    check_scores(result, oracle)


@pytest.mark.parametrize("sure", [1e-15, 0.999], ids=["at once", "by log marginals"])
@settings(max_examples=70)
@given(request_=requests(min_steps=1))
def test_posterior_viterbi_takes_the_best_product_among_possible_paths(sure, request_):
    oracle = Oracle(request_)
    assume(oracle.ranked)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("decoders.api.algorithms.posterior_viterbi.SURE", sure)
        result = decode(request_, algorithm="posterior_viterbi", include=PARTS)
    products = [oracle.marginals[range(oracle.steps), one.path].prod() for one in oracle.ranked]
    assert result.feasible
    assert result.confidence.prod() == close(max(products))
    check_scores(result, oracle)


@pytest.mark.parametrize("algorithm", ["posterior", "posterior_viterbi"])
@settings(max_examples=60)
@given(request_=requests(always=["forbidden", "allowed_states"], min_steps=1))
def test_a_sequence_without_a_path_is_refused_at_its_step(algorithm, request_):
    oracle = Oracle(request_)
    if oracle.ranked:
        assert decode(request_, algorithm=algorithm).score <= oracle.best.score + 1e-9
        return
    with pytest.raises(decoders.NoPath) as refusal:
        decode(request_, algorithm=algorithm)
    assert refusal.value.step == oracle.no_path_step


def test_a_run_longer_than_any_segment_makes_the_path_impossible():
    # Of the paths with runs of at most two, A is the likeliest at every step.
    request = {
        "model": {
            "kind": "semi_crf",
            "transitions": [[None, 0], [0, None]],
            "duration": {"type": "table", "weights": [[0, 0], [0, 0]]},
            "emission": {"type": "log_scores"},
        },
        "observations": [[5, 0]] * 3,
    }
    result = decode(request, algorithm="posterior", include=PARTS)
    assert (result.path.tolist(), result.feasible) == ([0, 0, 0], False)
    assert result.step_scores.tolist() == [5, 10, -np.inf]
    assert triples(result.segments) == ((0, 0, 3),)
    assert result.segments.probability.tolist() == [0]
    assert result.path_probability == 0


@pytest.mark.parametrize(
    "fields", [{}, {"kind": "semi_crf", "duration": {"type": "table", "weights": [[0]] * 5}}]
)
@pytest.mark.parametrize(("toll", "crosses"), [(800, True), (900, False)])
def test_posterior_viterbi_weighs_a_marginal_that_underflows(fields, toll, crosses):
    """Paths stay among A and a, or B and b. The A side splits late and the B side early, so the
    bridge X between them gains 1,200·ln 2 = 832 in log marginals, for its toll."""
    sides = {one: dict.fromkeys((one.upper(), one.lower()), 0) for one in "AaBb"}
    transitions = sides | {"A": sides["A"] | {"X": -toll}, "X": {"B": 0}}
    model = {"kind": "crf", "states": [*"AaBbX"], "transitions": transitions} | fields
    half = np.log(0.5)
    early, late = [0, None, half, half, None], [half, half, 0, None, None]
    observations = [early] * 1200 + [[0, None, 0, None, 0]] + [late] * 1200
    request = {"model": model | {"emission": {"type": "log_scores"}}, "observations": observations}
    result = decode(request, algorithm="posterior_viterbi", include=["confidence"])
    assert (result.path[1200] == 4) == crosses
    assert (result.confidence[1200] == 0) == crosses
