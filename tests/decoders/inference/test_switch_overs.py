"""Every step primitive gives the tables of the plain recursion, bit for bit, ties included."""

import numpy as np
import pytest

import decoders
from decoders.factors.emission_scores import block_steps
from decoders.factors.transitions import SPARSE_STATES, DenseTransitions, SparseTransitions
from decoders.inference.strips import SCATTERED, SHARED, SLANTED, strips_of
from decoders.inference.viterbi.pruning import PRUNED_FROM
from decoders.simd.vector import LANES

SWITCHES = [LANES, 2 * LANES, SPARSE_STATES, PRUNED_FROM, 128]
SIZES = sorted(
    {
        1,
        2,
        3,
        4,
        5,
        200,
        LANES * LANES + 3,
        *(size + step for size in SWITCHES for step in (-1, 0, 1)),
    }
)
TABLES = ["backpointers", "trellis", "step_scores"]


def plain_viterbi(start, move, obs, dur=None):
    """The trellis, backpointers and durations, in NumPy. `argmax` takes the first of equals."""
    steps, states = obs.shape
    dur = np.zeros((states, 1)) if dur is None else dur
    trellis, pointers, durations = np.empty(obs.shape), [], []
    running, sources = np.empty((0, states)), np.empty((0, states), int)
    for t in range(steps):
        arrivals = trellis[t - 1, :, None] + move if t else start[None]
        source = arrivals.argmax(axis=0) if t else np.full(states, -1)
        running = np.vstack([arrivals.max(axis=0), running])[: dur.shape[1]] + obs[t]
        sources = np.vstack([source, sources])[: dur.shape[1]]
        ends = running + dur.T[: len(running)]
        trellis[t], age = ends.max(axis=0), ends.argmax(axis=0)
        pointers.append(np.where(trellis[t] > -np.inf, sources[age, range(states)], -1))
        durations.append(np.where(trellis[t] > -np.inf, age + 1, 0))
    return trellis, np.array(pointers), np.array(durations)


def traced(trellis, pointers, durations):
    path, state = [], trellis[-1].argmax()
    while (t := len(trellis) - len(path) - 1) >= 0:
        path += [state] * durations[t, state]
        state = pointers[t, state]
    return path[::-1]


def weights(random, shape, style):
    if style == "ties":
        return random.integers(-2, 1, shape).astype(float)
    if style == "flat":
        return np.zeros(shape)
    table = random.normal(size=shape) * {"sharp": 40.0}.get(style, 1.0)
    if style == "holes":
        table[random.random(shape) < 0.3] = -np.inf
        table[..., 0] = 0.0  # so that a path is left
    return table


def check(start, move, obs, dur=None):
    document = {"kind": "crf", "initial": start, "transitions": move}
    if dur is not None:
        document |= {"kind": "semi_crf", "duration": {"type": "table", "weights": dur}}
    model = decoders.load(document | {"emission": {"type": "log_scores"}})
    trellis, pointers, durations = plain_viterbi(start, move, obs, dur)
    for include in ([], ["backpointers"], TABLES):
        result = decoders.decode(model, obs, include=include)
        assert result.path.tolist() == traced(trellis, pointers, durations)
        assert result.score == trellis[-1].max()
        if include:
            np.testing.assert_array_equal(result.backpointers, pointers)
    np.testing.assert_array_equal(result.trellis, trellis)
    assert result.step_scores[-1] == result.score
    if dur is not None:
        np.testing.assert_array_equal(result.durations, durations)
    return model


@pytest.mark.parametrize("style", ["smooth", "sharp", "ties", "flat", "holes"])
@pytest.mark.parametrize("states", SIZES)
def test_dense_chains(states, style):
    random = np.random.default_rng(states)
    start, move, obs = (weights(random, s, style) for s in [states, (states,) * 2, (25, states)])
    check(start, move, obs)
    check(start, move + 6 * np.eye(states), obs)


@pytest.mark.parametrize("style", ["smooth", "ties", "flat"])
@pytest.mark.parametrize(
    ("pattern", "kind"), [("band", SLANTED), ("hubs", SHARED), ("random", SCATTERED)]
)
@pytest.mark.parametrize("states", [150, 161])
def test_sparse_chains_and_segments(states, pattern, kind, style):
    random = np.random.default_rng(states)
    i, j = np.indices((states, states))
    allowed = {"band": abs(i - j) < 6, "hubs": i % 20 == 0, "random": (7 * j - i) % 50 == 0}
    move = np.where(allowed[pattern], weights(random, i.shape, style), -np.inf)
    start, obs = weights(random, states, style), weights(random, (20, states), style)
    moves = check(start, move, obs).factors.transitions
    assert isinstance(moves, SparseTransitions)
    assert kind in strips_of(moves).panels[:, 0]
    check(start, move, obs, weights(random, (states, 5), style))


@pytest.mark.parametrize("law", ["smooth", "ties", "flat", "holes", "bell", "heavy", "late"])
@pytest.mark.parametrize("style", ["smooth", "sharp", "ties", "holes"])
@pytest.mark.parametrize(
    ("states", "longest"), [(1, 7), (3, 40), (LANES + 1, 16), (PRUNED_FROM, 9)]
)
def test_dropping_starts_changes_no_segment(states, longest, style, law):
    random = np.random.default_rng(longest)
    lengths = np.tile(np.arange(1.0, longest + 1), (states, 1))
    shapes = {
        "bell": -((lengths - random.uniform(1, longest, (states, 1))) ** 2) / 8,
        "heavy": -2 * np.log(lengths),
        "late": np.where(lengths < 3, -np.inf, -lengths / 4),
    }
    dur = shapes.get(law, weights(random, lengths.shape, law))
    start, move, obs = (weights(random, s, style) for s in [states, (states,) * 2, (90, states)])
    check(start, move, obs, dur)


@pytest.mark.parametrize("semi_markov", [False, True])
@pytest.mark.parametrize("states", [LANES, 70, 130])
def test_the_state_is_carried_from_block_to_block(states, semi_markov):
    random = np.random.default_rng(states)
    steps = 2 * block_steps(states) + 1
    start, move, obs = (
        weights(random, s, "ties") for s in [states, (states,) * 2, (steps, states)]
    )
    model = check(start, move, obs, weights(random, (states, 6), "ties") if semi_markov else None)
    assert isinstance(model.factors.transitions, DenseTransitions)


def test_fifty_thousand_states_need_no_square_table_and_no_int16():
    states, steps = 50_000, 6
    random = np.random.default_rng(0)
    targets = (np.arange(states)[:, None] + [0, 1, 17, 20_011, 41_000]) % states
    moves, obs = random.normal(size=targets.shape), random.normal(size=(steps, states))
    rows = zip(targets.astype(str).tolist(), moves.tolist(), strict=True)
    arcs = {str(i): dict(zip(*row, strict=True)) for i, row in enumerate(rows)}
    model = decoders.load({"kind": "crf", "transitions": arcs, "emission": {"type": "log_scores"}})
    result = decoders.decode(model, obs)

    best = obs[0]
    for scores in obs[1:]:
        arrivals = np.full(states, -np.inf)
        np.maximum.at(arrivals, targets, best[:, None] + moves)
        best = arrivals + scores
    assert result.score == best.max() == result.step_scores[-1]
    assert result.backpointers.max() > 2**15
    assert model.nbytes < 200e6


def test_a_segment_may_be_longer_than_an_int16_counts():
    steps = 2**15 + 5
    dur = np.full((1, steps), -np.inf)
    dur[0, -1] = 2.0
    duration = {"type": "table", "weights": dur}
    model = decoders.load(
        {"kind": "semi_crf", "duration": duration, "emission": {"type": "log_scores"}}
    )
    result = decoders.decode(model, np.ones((steps, 1)))
    assert (result.score, result.durations[-1, 0]) == (steps + 2, steps)
