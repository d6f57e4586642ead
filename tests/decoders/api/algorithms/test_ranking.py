"""`n_best`, under Viterbi and under brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from decoders.inference import n_best
from tests.support.oracle import Oracle, close, triples
from tests.support.strategies import Dice, decode, requests


@pytest.mark.parametrize("algorithm", ["viterbi", "brute_force"])
@settings(max_examples=150)
@given(requests(), st.sampled_from([1, 2, 7, 2**31 - 1]))
def test_alternatives_are_the_best_of_all_candidates(algorithm, request_, count):
    oracle = Oracle(request_)
    if not oracle.ranked:
        with pytest.raises(decoders.NoPath) as refusal:
            decode(request_, algorithm=algorithm, n_best=count)
        assert refusal.value.step == oracle.no_path_step
        return
    result = decode(request_, algorithm=algorithm, n_best=count, include=["segments"])
    scores = [one.score for one in result.alternatives]
    found = [
        oracle.candidate(one.path, triples(one.segments) if oracle.semi_markov else None)
        for one in result.alternatives
    ]
    assert scores == close([one.score for one in oracle.ranked[:count]])
    assert scores == close([one.score for one in found])
    assert scores == sorted(scores, reverse=True)
    assert [one.path for one in found] == [tuple(one.path) for one in result.alternatives]
    assert len(set(found)) == len(found)
    assert (found[0].path, scores[0]) == (tuple(result.path), result.score)
    assert oracle.segments(found[0]) == triples(result.segments)
    if oracle.exact or oracle.unique:
        assert found[0] == oracle.best


def sparse_crf(dice, states):
    arcs = dice.random.random((states, states)) < 0.1
    return {"transitions": np.where(arcs, dice.real(states, states), -np.inf)}


def dense_crf(dice, states):
    return {"transitions": dice.real(states, states)}


@pytest.mark.parametrize("semi_markov", [False, True])
@pytest.mark.parametrize(("moves", "states"), [(dense_crf, 20), (sparse_crf, 60), (dense_crf, 100)])
def test_the_two_rankings_agree_on_many_states(moves, states, semi_markov):
    dice = Dice(states, generative=False)
    model = {"kind": "crf", "emission": {"type": "log_scores"}} | moves(dice, states)
    if semi_markov:
        model |= {"kind": "semi_crf", "duration": dice.duration("table", states, 3)}
    request = {"model": model, "observations": dice.real(3, states), "n_best": 200}
    ours, counted = (decode(request, algorithm=a).alternatives for a in ("viterbi", "brute_force"))
    assert [one.path.tolist() for one in ours] == [one.path.tolist() for one in counted]
    assert [one.score for one in ours] == close([one.score for one in counted])


def test_a_long_sequence_of_independent_steps_loses_its_smallest_margins_first():
    margins = np.random.default_rng(0).uniform(0, 100, 100_000)
    model = decoders.load({"kind": "crf", "states": ["a", "b"], "emission": {"type": "log_scores"}})
    observations = np.column_stack([np.zeros_like(margins), -margins])
    losses = np.zeros(1)
    for margin in np.sort(margins)[:30]:  # the sums of all subsets
        losses = np.sort(np.concatenate([losses, losses + margin]))[:30]
    found = decoders.decode(model, observations, include=[], n_best=30).alternatives
    assert [-one.score for one in found] == close(losses.tolist())
    assert [margins @ one.path for one in found] == close(losses.tolist())


def test_room_is_made_for_more_paths_than_fit_at_first(monkeypatch):
    monkeypatch.setattr(n_best, "FIRST_CELLS", 1)
    model = decoders.load({"kind": "crf", "states": ["a", "b"], "emission": {"type": "log_scores"}})
    found = decoders.decode(model, [[0, -(2**t)] for t in range(7)], n_best=100).alternatives
    assert [-one.score for one in found] == list(range(100))


@settings(max_examples=25)
@given(requests(without=["allowed_states", "step_transitions", "forbidden", "tag_scheme"]))
def test_the_items_of_a_batch_are_ranked_as_they_are_alone(request_):
    model, whole = decoders.load(request_["model"]), request_["observations"]
    sequences = [whole, whole[1:], whole[:2]]
    for sequence, result in zip(
        sequences, decoders.decode_batch(model, sequences, n_best=4), strict=True
    ):
        alone = decoders.decode(model, sequence, n_best=4).alternatives
        assert [one.score for one in result.alternatives] == close([one.score for one in alone])
