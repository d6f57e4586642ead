from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decoders
from tests.support.formulas import Formulas
from tests.support.oracle import ROUNDING, Oracle, close
from tests.support.strategies import CHAINS, SEMI_MARKOV, Dice, decode, requests

LOOKS_AHEAD = {"longest_path": 1, "longest_path_advanced": 2}
both = pytest.mark.parametrize("algorithm", LOOKS_AHEAD)


def arc(formulas, path, t, paper):
    """The weight of the arc into step t."""
    state, before = path[t], path[t - 1] if t else None
    weight = formulas.obs[t, state] + (formulas.move(t, path) if t else formulas.start[state])
    weight += formulas.obs[t, state] + formulas.start[state] if paper and t else 0
    allowed = formulas.may_follow(before, state)
    if t == formulas.steps - 1:
        weight, allowed = weight + formulas.end[state], allowed and formulas.may_follow(state, None)
    return weight if allowed else -np.inf


def by_definition(formulas, stride, paper):
    """The path, or None at a dead end; and whether rounding could have turned a choice."""
    path, in_doubt = (), False
    while (first := len(path)) < formulas.steps:
        steps = range(first, min(first + stride, formulas.steps))
        onward = [path + more for more in product(range(len(formulas.names)), repeat=len(steps))]
        weights = np.array([sum(arc(formulas, one, t, paper) for t in steps) for one in onward])
        if weights.max() == -np.inf:
            return None, in_doubt
        path, in_doubt = (
            onward[weights.argmax()],
            in_doubt or (weights > weights.max() - ROUNDING).sum() > 1,
        )
    return path, in_doubt


@both
@settings(max_examples=200)
@given(requests(CHAINS, without=["second_order"], min_steps=1), st.booleans())
def test_the_path_is_that_of_the_definition(algorithm, request_, paper):
    oracle = Oracle(request_)
    formulas = oracle.formulas
    options = {"algorithm": algorithm, "arc_weights": "paper" if paper else "joint"}
    starts = [formulas.may_follow(None, j) and w > -np.inf for j, w in enumerate(formulas.start)]
    path, in_doubt = by_definition(formulas, LOOKS_AHEAD[algorithm], paper)
    if paper and not all(starts):
        with pytest.raises(decoders.Unsupported, match="'joint'"):
            decode(request_, **options)
    elif not oracle.ranked:
        with pytest.raises(decoders.NoPath) as refusal:
            decode(request_, **options)
        assert refusal.value.step == oracle.no_path_step
    elif in_doubt and not oracle.exact:
        return
    elif path is None:
        with pytest.raises(decoders.DeadEnd):
            decode(request_, **options)
    else:
        result = decode(request_, **options)
        assert tuple(result.path) == path
        assert result.step_scores == close(oracle.candidate(path).step_scores)
        assert result.score == result.step_scores[-1] <= decode(request_).score


@both
@pytest.mark.parametrize("paper", [True, False])
@pytest.mark.parametrize(("states", "share"), [(7, 1), (8, 1), (17, 1), (33, 0.8), (50, 0.2)])
def test_rows_in_vectors_and_sparse_rows_follow_the_definition(algorithm, paper, states, share):
    dice = Dice(states, generative=False, ties=True)
    arcs = dice.random.random((states, states)) < share
    model = {
        "kind": "crf",
        "initial": dice.weights(states),
        "transitions": np.where(arcs, dice.real(states, states), None).tolist(),
        "final": dice.weights(states),
        "emission": {"type": "log_scores"},
    }
    request = {"model": model, "observations": dice.weights(5, states)}
    result = decode(request, algorithm=algorithm, arc_weights="paper" if paper else "joint")
    assert tuple(result.path) == by_definition(Formulas(request), LOOKS_AHEAD[algorithm], paper)[0]


@pytest.mark.parametrize("ties", [False, True])
def test_the_bounds_of_a_large_matrix_change_no_choice(ties):
    dice = Dice(0, generative=False, ties=ties)
    moves, scores = dice.real(100, 100) + 3 * np.eye(100), dice.real(200, 100)
    model = {"kind": "crf", "transitions": moves, "emission": {"type": "log_scores"}}
    request = {"model": model, "observations": scores, "arc_weights": "joint"}
    path, leaving = [], np.zeros(100)
    for first, second in scores.reshape(-1, 2, 100):
        path += divmod(((leaving + first)[:, None] + (moves + second)).argmax(), 100)
        leaving = moves[path[-1]]
    assert decode(request, algorithm="longest_path_advanced").path.tolist() == path


def test_pairs_of_steps_carry_on_across_blocks():
    """Alone, an even step prefers state 0. Only with the step after it in view is 1 better."""
    transitions = [[0, -5, None], [0, 0, None], [0, 0, None]]
    model = {"kind": "crf", "transitions": transitions, "emission": {"type": "log_scores"}}
    request = {"model": model, "observations": np.tile([[1, 0, 0], [0, 3, 0]], (25_000, 1))}
    assert decode(request, algorithm="longest_path_advanced", arc_weights="joint").path.all()


@both
def test_a_dead_end_names_the_step_that_cannot_be_entered(algorithm):
    model = {
        "kind": "crf",
        "transitions": [[0, None], [None, 0]],
        "emission": {"type": "log_scores"},
    }
    request = {"model": model, "observations": [[1, 0], [0, 0], [0, 0], [None, 0], [0, 0]]}
    with pytest.raises(decoders.DeadEnd, match="viterbi") as refusal:
        decode(request, algorithm=algorithm)
    assert refusal.value.step == 3


@both
@settings(max_examples=10)
@given(requests(SEMI_MARKOV, min_steps=1) | requests(CHAINS, always=["second_order"], min_steps=1))
def test_only_first_order_chains_are_supported(algorithm, request_):
    with pytest.raises(decoders.Unsupported, match="first-order chains"):
        decode(request_, algorithm=algorithm, arc_weights="joint")
