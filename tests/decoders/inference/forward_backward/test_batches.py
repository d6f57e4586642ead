"""Every output over a batch, with weights and per-step transitions, against enumeration."""

from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from decoders.api.options import options_of
from decoders.api.posing import pose
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import StepTransitions
from decoders.inference.forward_backward import forward_backward
from tests.support.forms import in_every_way
from tests.support.oracle import Oracle, close, triples
from tests.support.strategies import Dice, requests

ALONE = ["second_order", "step_transitions", "allowed_states"]


def batch_of(request):
    steps = request["observations"]
    sequences = [[], steps[:1], steps, [], steps[:0:-1], []]
    oracles = [Oracle({"model": request["model"], "observations": one}) for one in sequences]
    return decoders.load(request["model"]), sequences, oracles


@in_every_way
@settings(max_examples=15)
@given(request_=requests(["hmm", "hsmm"], without=ALONE))
def test_predictions_use_only_earlier_steps(form, request_):
    model, sequences, oracles = batch_of(request_)
    offsets = np.cumsum([0, *map(len, sequences)])
    problem = pose(model, model.emission.read(sum(sequences, []), False), options_of())  # noqa: RUF017
    with form():
        wanted = ["filtered", "predicted", "step_log_likelihoods"]
        found = forward_backward(problem.factors, problem.emissions, offsets, wanted)
    for first, steps, oracle in zip(offsets, sequences, oracles, strict=False):
        rows = slice(first, first + len(steps))
        if not oracle.ranked:
            assert not found.filtered[rows].any()
            continue
        totals = [np.logaddexp.reduce([one.score for one in some]) for some in oracle.prefixes]
        assert found.step_log_likelihoods[rows] == close(np.diff(totals, prepend=0))
        assert found.filtered[rows] == close(oracle.filtered)
        if steps:
            unseen = Oracle({"model": request_["model"], "observations": [*steps[:-1], None]})
            assert found.predicted[rows][-1] == close(unseen.filtered[-1])


@in_every_way
@settings(max_examples=15)
@given(request_=requests(without=ALONE[1:]))
def test_each_item_has_its_own_confidence(form, request_):
    parts = ["confidence", "segments"] + ["entities"] * ("tag_scheme" in request_["model"])
    with form():
        model, sequences, oracles = batch_of(request_)
        results = decoders.decode_batch(model, sequences, include=parts)
    for result, oracle in zip(results, oracles, strict=True):
        if not oracle.ranked:
            continue
        assert result.confidence == close(oracle.marginals[range(oracle.steps), result.path])
        assert result.path_probability == close(oracle.path_probability(oracle.best))
        expected = [oracle.segment_probability(*one) for one in triples(result.segments)]
        assert result.segments.probability == close(expected)
        if result.entities is not None:
            expected = [oracle.entity_probability(*one) for one in triples(result.entities)]
            assert result.entities.probability == close(expected)


@in_every_way
@settings(max_examples=15)
@given(request_=requests(without=ALONE))
def test_a_weight_multiplies_the_counts_of_its_sequence(form, request_):
    model, sequences, _ = batch_of(request_)
    weights = np.array([9, 0.5, -2, 7, 3, 1])

    def counts(some, weights=None):
        problem = pose(model, model.emission.read(sum(some, []), False), options_of())  # noqa: RUF017
        offsets = np.cumsum([0, *map(len, some)])
        found = forward_backward(problem.factors, problem.emissions, offsets, ["counts"], weights)
        return np.concatenate(found.counts[: 3 + model.semi_markov], axis=None)

    with form():
        assert counts(sequences, weights) == close(weights @ [counts([one]) for one in sequences])


@in_every_way
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), per_step=st.booleans())
def test_xi_and_its_sum_equal_enumeration(form, seed, per_step):
    dice, offsets = Dice(seed, False, forbidden=0.15), np.array([0, 4, 4, 5, 8])
    obs, matrices = dice.real(8, 3), np.array(dice.weights(8 if per_step else 1, 3, 3), float)
    matrices = np.nan_to_num(matrices, nan=-np.inf).repeat(1 if per_step else 8, axis=0)
    document = {"kind": "crf", "transitions": matrices[0], "emission": {"type": "log_scores"}}
    factors = decoders.load(document).factors
    if per_step:
        transitions = StepTransitions(3, 8, lambda first, stop: matrices[first:stop])
        factors = Factors(factors.start, transitions, factors.end, None, 3)
    with form():
        found = forward_backward(factors, EmissionScores.of_table(obs), offsets, ["xi", "counts"])

    xi, listed = np.zeros((8, 3, 3)), np.where(matrices > -np.inf, matrices, None).tolist()
    for first, stop in pairwise(offsets):
        request = {
            "model": document | {"transitions": listed[0]},
            "observations": obs[first:stop].tolist(),
        }
        oracle = Oracle(request | {"step_transitions": listed[first + 1 : stop] or None})
        for one in oracle.ranked:
            for t, pair in enumerate(pairwise(one.path), first + 1):
                xi[t][pair] += oracle.path_probability(one)
    assert found.xi(0, 8) == close(xi)
    assert found.xi(3, 7) == close(xi[3:7])
    assert found.counts.transitions == close(xi.sum(axis=0))
