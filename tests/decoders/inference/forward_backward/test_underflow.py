"""The scaled form is taken where it is safe, and only there."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import decoders
from decoders.api.options import options_of
from decoders.api.posing import pose
from decoders.inference.forward_backward.passes import ForwardPass
from tests.support.forms import in_both_forms, log_space
from tests.support.oracle import Oracle, close, triples
from tests.support.strategies import decode, requests

PARTS = ["log_likelihood", "marginals", "filtered"]
STAY = [[0, None], [None, 0]]


def stays_scaled(request, include):
    model = decoders.load(request["model"])
    data = model.emission.read(request["observations"], False)
    problem = pose(model, data, options_of(include=include))
    with patch("decoders.inference.forward_backward.ForwardPass", wraps=ForwardPass) as passes:
        assert problem.posteriors
    return passes.call_count <= 1


def scored(observations, **model):
    model = {"kind": "crf", "emission": {"type": "log_scores"}} | model
    return {"model": model, "observations": observations}


def sharpened(table, factor):
    if isinstance(table, list):
        return [sharpened(part, factor) for part in table]
    return table and -abs(table) * factor


@settings(max_examples=250)
@given(
    requests(["crf", "semi_crf"], ["log_scores"], without=["ties"], min_steps=1),
    st.sampled_from([60, 200, 500]),
    st.sampled_from([1, 1, 100, 300]),
    st.sampled_from(PARTS),
)
def test_scores_and_weights_that_underflow_give_the_enumerated_answer(request, sharp, steep, part):
    model = request["model"]
    request["observations"] = sharpened(request["observations"], sharp)
    for holder, name in [
        (model, "initial"),
        (model, "transitions"),
        (model, "final"),
        (model.get("duration", {}), "weights"),
    ]:
        if name in holder:
            holder[name] = sharpened(holder[name], steep)
    oracle = Oracle(request)
    assume(oracle.ranked)
    assert getattr(decode(request, include=[part]), part) == close(getattr(oracle, part))


@pytest.mark.parametrize("include", [[part] for part in PARTS])
def test_sharp_scores_on_a_dense_matrix_stay_scaled(include, monkeypatch):
    monkeypatch.setattr(
        "decoders.inference.forward_backward.underflow._agree", None
    )  # nor do they need a second pass
    random = np.random.default_rng(0)
    for states in (3, 20):
        emission = {"type": "gaussian", "means": np.arange(states), "variances": [1e-6] * states}
        transitions = random.dirichlet(np.ones(states), states)
        model = {"kind": "hmm", "transitions": transitions, "emission": emission}
        assert stays_scaled(
            {"model": model, "observations": random.uniform(0, states, 500)}, include
        )


@pytest.mark.parametrize("include", [[part] for part in PARTS])
def test_states_that_underflow_for_good_leave_it_scaled(include):
    onward = [[0, 0, None], [None, 0, 0], [None, None, 0]]
    scores = -30 * (1 - np.eye(3)).repeat(10, axis=0)
    scores = np.concatenate([scores, scores[[-1] * 200]])
    assert stays_scaled(scored(scores, initial={"0": 0}, transitions=onward), include)


def test_a_path_that_both_passes_would_lose_is_found():
    """It trails far from either end, and wins in the middle."""
    request = scored([[0, -1000], [-3000, 0], [0, -1000]], transitions=STAY)
    result = decode(request, include=PARTS)
    assert result.log_likelihood == -2000
    assert result.marginals.tolist() == [[0, 1]] * 3


def test_filtering_finds_a_state_that_leads_only_for_a_while():
    scores = [[0, -750]] + [[-10, 0]] * 80 + [[0, None]]
    request = scored(scores, transitions=STAY)
    assert decode(request, include=["filtered"]).filtered[[70, 75, 80], 1] == close([0, 0.5, 1])


def test_a_running_segment_that_underflows_may_be_the_only_one_of_a_possible_length():
    duration = {"type": "table", "weights": [[-2000, -2000, 0], [-2000] * 3]}
    request = scored([[-900, 0], [0, 0], [0, 0]], kind="semi_crf", duration=duration)
    result = decode(request, include=PARTS)
    assert result.log_likelihood == close(-900)
    assert result.marginals == close(np.array([[1.0, 0.0]] * 3))


@in_both_forms
@settings(max_examples=40)
@given(request_=requests(["crf", "semi_crf"], ["log_scores"], always=["forbidden"], min_steps=1))
def test_a_huge_penalty_acts_as_a_ban_and_a_huge_shift_as_nothing(form, request_):
    oracle = Oracle(request_)
    assume(oracle.ranked)
    steps = [
        row and [-1e30 if cell is None else cell for cell in row]
        for row in request_["observations"]
    ]
    # A missing step scores every state alike.
    steps = [row or [-1e30] * oracle.n_states for row in steps]
    with form():
        result = decode(
            request_, observations=steps, include=["marginals", "confidence", "segments"]
        )
    assert result.marginals == close(oracle.marginals)
    assert result.segments.probability == close(
        [oracle.segment_probability(*s) for s in triples(result.segments)]
    )


@settings(max_examples=60)
@given(
    requests(
        ["crf", "semi_crf"], ["log_scores"], always=["forbidden"], without=["missing"], min_steps=1
    )
)
def test_where_every_path_takes_huge_penalties_the_answers_are_still_probabilities(request):
    steps = np.nan_to_num(np.array(request["observations"], float), nan=-1e30)
    steps[steps < 0] *= 1e25
    assume(Oracle(request | {"observations": steps.tolist()}).ranked)
    result = decode(request, observations=steps, include=[*PARTS, "confidence", "segments"])
    assert np.sum([result.marginals, result.filtered], axis=2) == close(1)
    assert ((result.segments.probability >= 0) & (result.segments.probability <= 1)).all()


@pytest.mark.parametrize("part", PARTS)
def test_on_larger_models_whatever_is_proved_safe_equals_log_space(part):
    random, forms = np.random.default_rng(1), []
    for _ in range(60):
        states, sharp, steep = (
            random.choice(some) for some in ([3, 20, 50], [10, 100, 300], [1, 1, 100])
        )
        allowed = (random.random((states, states)) < random.choice([0.02, 0.2, 1])) | np.eye(
            states, dtype=bool
        )
        model = {"transitions": np.where(allowed, -steep * random.random(allowed.shape), -np.inf)}
        if random.random() < 0.5:
            weights = -steep * random.exponential(2, (states, 7))
            model |= {"kind": "semi_crf", "duration": {"type": "table", "weights": weights}}
        request = scored(sharp * random.normal(size=(random.choice([8, 60]), states)), **model)
        with log_space():
            expected = getattr(decode(request, include=[part]), part)
        np.testing.assert_allclose(
            getattr(decode(request, include=[part]), part), expected, 1e-9, 1e-22
        )
        forms.append(stays_scaled(request, [part]))
    assert 5 < sum(forms) < 55


def test_a_segment_that_trails_and_has_a_rare_length_does_not_overflow_the_backward_pass():
    """The forward pass meets the two small factors one at a time, and the backward pass at once."""
    duration = {"type": "table", "weights": [[None, None, -280], [None] * 3, [0, None, None]]}
    steps = [[None, None, 0], [-400, 0, None], [0, None, None], [0, None, None]]
    result = decode(
        scored(steps, kind="semi_crf", duration=duration), include=["confidence", "segments"]
    )
    assert result.segments.probability == close([1, 1])
