import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from tests.support.oracle import Oracle, close
from tests.support.strategies import CHAINS, Dice, decode, requests
from tests.support.streams import joined, streamed

SCORES = {"emission": {"type": "log_scores"}}


@st.composite
def cut(draw, strategy):
    """A request and its cuts. Equal cuts make empty pieces."""
    request = draw(strategy)
    steps = st.integers(0, len(request["observations"]))
    return request, sorted(draw(st.lists(steps, max_size=12)))


def check_against_offline(request, cuts):
    try:
        offline = decode(request, include=[])
    except decoders.NoPath as error:
        with pytest.raises(decoders.NoPath) as refusal:
            list(streamed(request, cuts))
        assert refusal.value.step == error.step  # noqa: PT017
        return
    results = list(streamed(request, cuts))
    assert joined(results) == offline.path.tolist()
    assert (results[-1].cursor, len(results[-1].tentative)) == (None, 0)


@settings(max_examples=300)
@given(cut(requests(steps=st.integers(0, 40))))
def test_a_stream_cut_anywhere_equals_the_offline_path(case):
    check_against_offline(*case)


@pytest.mark.parametrize("longest", [None, 12, 300])
@pytest.mark.parametrize(("states", "share"), [(17, 1), (60, 0.1), (100, 1), (300, 0.02)])
def test_so_does_one_with_many_states(states, share, longest):
    dice = Dice(states, generative=False)
    arcs = dice.random.random((states, states)) < share
    model = {"kind": "crf", "transitions": np.where(arcs, dice.real(states, states), -np.inf)}
    if longest:
        duration = dice.duration("gamma", states, longest)
        model |= {"kind": "semi_crf", "duration": duration, "censoring": "both"}
    request = {"model": model | SCORES, "observations": dice.real(400, states)}
    check_against_offline(request, sorted(dice.random.integers(0, 400, 25).tolist()))


@pytest.mark.parametrize("longest", [40_000, 70_000])
def test_and_one_whose_lengths_need_wide_integers(longest):
    duration = {"type": "gaussian", "means": [longest - 99, 3], "variances": [4, 1], "max": longest}
    model = {"kind": "hsmm", "transitions": [[0, 1], [1, 0]], "duration": duration} | SCORES
    observations = np.random.default_rng(0).normal(size=(50, 2))
    request = {"model": model | {"censoring": "both"}, "observations": observations}
    check_against_offline(request, [1, 1, 20, 50])


@settings(max_examples=150)
@given(cut(requests()), st.sampled_from([None, 0, 1, 2]))
def test_each_answer_follows_the_best_path_so_far(case, max_lag):
    request, cuts = case
    oracle = Oracle(request)
    if not oracle.ranked:
        return
    results = list(streamed(request, cuts, max_lag=max_lag))
    assert len(joined(results)) == oracle.steps
    rivals = [oracle.prefixes[stop - 1] if stop else oracle.possible(0) for stop in cuts]
    for result, found in zip(results, [*rivals, oracle.ranked], strict=True):
        best = {one.path[result.offset :] for one in found if one.score == close(found[0].score)}
        assert (*result.settled, *result.tentative) in best
        assert max_lag is None or len(result.tentative) <= max_lag


@given(requests(CHAINS, without=["second_order", "ties", "missing"], min_steps=1))
def test_a_step_is_settled_as_soon_as_the_survivors_agree_on_it(request_):
    oracle = Oracle(request_)
    cells = oracle.cells.values()
    if not oracle.ranked or any(len(c) > 1 and c[0].score == close(c[1].score) for c in cells):
        return
    results = list(streamed(request_, range(1, oracle.steps + 1)))
    for t, result in enumerate(results[:-1]):
        survivors = [rivals[0].path for cell, rivals in oracle.cells.items() if cell[0] == t]
        agreed = sum(len(set(states)) == 1 for states in zip(*survivors, strict=True))
        assert result.offset + len(result.settled) == agreed


def test_rivals_are_kept_when_the_lag_settles_a_step():
    model = {"kind": "crf", "transitions": [[0, None], [None, 0]]} | SCORES
    request = {"model": model, "observations": [[1, 0], [0, 2], [0, 0]]}
    assert joined(streamed(request, [1, 2], max_lag=0)) == [0, 1, 1]


@pytest.mark.parametrize("censoring", [None, "none", "both"])
def test_the_cursor_does_not_grow_where_paths_merge(censoring):
    emission = {"type": "gaussian", "means": [0, 3, 6], "variances": [1, 1, 1]}
    model = {"kind": "hmm", "transitions": np.eye(3) * 0.85 + 0.05, "emission": emission}
    if censoring:
        duration = {"type": "poisson", "rates": [20, 40, 200], "max": 1000}
        moves = {"kind": "hsmm", "transitions": (1 - np.eye(3)) / 2}
        model |= moves | {"duration": duration, "censoring": censoring}
    observations = decoders.sample(decoders.load(model), 20_000, seed=0).observations
    request = {"model": model, "observations": observations}
    *results, _ = streamed(request, range(100, 20_000, 100))
    # Rival divisions part for a segment or two.
    assert max(len(result.tentative) for result in results) < (600 if censoring else 10)
    assert max(len(result.cursor) for result in results) < (10_000 if censoring else 150)


def test_where_they_never_merge_the_refusal_points_to_max_lag():
    model = decoders.load({"kind": "hmm", "transitions": np.eye(128)} | SCORES)
    observations = np.zeros((2**16 + 1, 128), np.int8)
    with pytest.raises(decoders.TooLarge, match=r"65,536 .* 'max_lag'") as refusal:
        decoders.decode_stream(model, observations)
    assert refusal.value.pointer == "/max_lag"
    cursor = decoders.decode_stream(model, observations, max_lag=2**16).cursor
    assert len(decoders.decode_stream(model, [], cursor=cursor, final=True).settled) == 2**16


@pytest.mark.parametrize(
    ("call", "error", "pointer", "step"),
    [
        ({"observations": [[0, 0], "x"]}, decoders.InvalidObservation, "/observations/1", 4),
        ({"observations": [[0, 0], [None, None]]}, decoders.NoPath, "/observations/1", 4),
        ({"observations": [[0, None]], "final": True}, decoders.NoPath, "/observations/0", 3),
        ({"final": True}, decoders.NoPath, "/final", 2),
        ({"allowed_states": {"2": [0]}}, decoders.InvalidRequest, "/allowed_states/2", None),
        ({"max_lag": -1}, decoders.InvalidRequest, "/max_lag", None),
        ({"max_lag": 1.5}, decoders.InvalidRequest, "/max_lag", None),
        ({"final": "no"}, decoders.InvalidRequest, "/final", None),
    ],
)
def test_a_refusal_counts_steps_from_the_start_and_points_into_the_call(call, error, pointer, step):
    model = decoders.load({"kind": "crf", "final": [None, 0]} | SCORES)
    cursor = decoders.decode_stream(model, [[0, None]] * 3).cursor
    with pytest.raises(error) as refusal:
        decoders.decode_stream(model, **{"observations": []} | call, cursor=cursor)
    assert (refusal.value.pointer, refusal.value.step) == (pointer, step)
