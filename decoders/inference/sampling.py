"""Draws a path: freely by the model's probabilities, or steered by β, the sum over what follows.

A steered draw is a path of the given length, in proportion to the product of its factors.
"""

from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.factors.durations import table_number
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import StepTransitions
from decoders.inference.arcs import Arcs, arcs_of, target_of
from decoders.inference.forward_backward.layout import layout_of
from decoders.inference.forward_backward.passes import BackwardPass, ForwardPass, recur
from decoders.inference.forward_backward.posteriors import SumTask
from decoders.inference.forward_backward.recursion import LOG_LIKELIHOOD, NO_TALLY, Recorded
from decoders.inference.forward_backward.semiring import (
    NO_MASSES,
    Masses,
    cell,
    new_masses,
    set_cell,
    to_ratios,
)
from decoders.inference.forward_backward.smoothing import normalise
from decoders.inference.paths import NO_DURATIONS
from decoders.inference.split import Split, add, split
from decoders.simd.jit import Floats1, Floats2, Floats3, OutInts1, inline, kernel


class Steering(NamedTuple):
    """The log masses of a backward pass without observations. All are empty for a free draw."""

    beta: Masses
    beta_star: Masses
    scales: Floats1  # the logs of those that the pass put on its steps
    options: Masses  # scratch


FREELY = Steering(NO_MASSES, NO_MASSES, np.empty(0), NO_MASSES)


def draw_freely(factors: Factors, path: Ints, random: np.random.Generator) -> bool:
    """Fill `path` by running the model. Returns whether the model allows what came of it."""
    arcs, durations = arcs_of(factors.transitions), factors.durations
    running = np.exp(arcs.weights).cumsum()
    running -= np.append(0, running)[arcs.offsets[:-1]].repeat(np.diff(arcs.offsets))
    tables = NO_DURATIONS if durations is None else np.exp(durations.tables[:2]).cumsum(axis=2)
    state, chances = _first(factors.start, random), random.random((len(path), 2))
    last = _draw(state, arcs._replace(weights=running), tables, FREELY, chances, path)
    if durations is None or not last:
        return bool(last)
    return bool(durations.last[last < len(path)][path[-1], last - 1] > -np.inf)


def draw_steered(factors: Factors, path: Ints, random: np.random.Generator) -> bool:
    """Fill `path`. Returns whether the model has any of its length."""
    steps, states = len(path), factors.n_states
    unseen = EmissionScores(
        np.zeros(steps, np.int64), lambda rows: (np.zeros((1, states)), rows), states, steps
    )
    forward = ForwardPass(SumTask(factors, unseen, np.array((0, steps)), ["marginals"]), True).run()
    if forward.outcomes[0, LOG_LIKELIHOOD] == -np.inf:
        return False
    backward, scales = BackwardPass(forward, None), np.empty(steps)
    beta, beta_star = backward.table(True, steps), backward.table(True, steps)
    for block in map(forward.block, reversed(range(len(forward.blocks)))):
        first, stop = block.steps.start, block.steps.stop
        recorded = Recorded(backward.table(True, stop - first), backward.table(True, stop - first))
        recur(layout_of(block.factors, True, True), *backward.arguments(block), recorded, NO_TALLY)
        cells, scales[first:stop] = slice(first * states, stop * states), block.scales
        beta[:, cells], beta_star[:, cells] = recorded.entering, recorded.leaving

    # The first state weighs α* · β* at step 0, which in a chain is α · β.
    alpha_star, alpha, *_ = block.recorded
    pair = (alpha_star, beta_star) if factors.durations else (alpha[:, states:], beta)
    left, right = (table[:, :states].copy() for table in pair)
    weights = np.empty((1, states))
    normalise(True, left, right, True, weights, NO_MASSES)
    durations = NO_DURATIONS if factors.durations is None else factors.durations.tables
    steering = Steering(beta, beta_star, scales, new_masses(True, max(states, durations.shape[2])))
    state, chances = _first(weights[0], random), random.random((steps, 2))
    return bool(_draw(state, arcs_of(factors.transitions), durations, steering, chances, path))


def draw_stepwise(
    start: Floats, moves: StepTransitions, path: Ints, random: np.random.Generator, steps: slice
) -> None:
    """Fill some steps of `path`, each in proportion to its own matrix's row for the last state."""
    if not steps.start:
        path[0] = _first(start, random)
    for first in range(max(steps.start, 1), steps.stop, moves.span):
        matrices = moves.matrices(first, min(first + moves.span, steps.stop))
        noise = random.gumbel(size=(len(matrices), 1, len(start)))
        onward, state = (matrices + noise).argmax(axis=2).tolist(), path[first - 1]
        path[first : first + len(onward)] = [state := row[state] for row in onward]


def _first(weights: Floats, random: np.random.Generator) -> int:
    """A state in proportion to these log weights, by the Gumbel trick."""
    return int((weights - weights.max() + random.gumbel(size=len(weights))).argmax())


@kernel
def _draw(
    state: int, arcs: Arcs, durations: Floats3, steering: Steering, chances: Floats2, path: OutInts1
) -> int:
    """Fill `path` from its first state on. Returns the last segment's length, or 0 if it got stuck.

    `arcs` and `durations` hold running sums of probabilities for a free draw, and log factors for
    a steered one. `chances` has two uniform numbers for each step.
    """
    beta, beta_star, scales, options = steering
    t, steps, states = 0, len(path), len(arcs.offsets) - 1
    while True:
        length = 1
        if len(durations):
            running = durations[table_number(t > 0, False), state]
            if len(scales):  # a length weighs d · β at the segment's last step
                count, scale = min(len(running), steps - t), Split(0.0, 0.0, 0.0)
                for age in range(count):
                    d = durations[table_number(t > 0, t + age == steps - 1), state, age]
                    scale = add(scale, split(scales[t + age]))
                    onward = add(scale, cell(beta, (t + age) * states + state))
                    set_cell(options, age, add(onward, split(d)))
                _accumulate(options, count)
                running = options[0, :count]
            length = min(_pick(running, chances[t, 0]) + 1, steps - t)
        for step in range(t, t + length):
            path[step] = state
        t += length
        if t == steps or not length:
            return length

        first = arcs.offsets[state]
        running = arcs.weights[first : arcs.offsets[state + 1]]
        if len(scales):  # a transition weighs a · β* at the step that it enters
            for arc in range(len(running)):
                onward = cell(beta_star, t * states + target_of(arcs, state, first + arc))
                set_cell(options, arc, add(onward, split(running[arc])))
            _accumulate(options, len(running))
            running = options[0, : len(running)]
        arc = _pick(running, chances[t, 1])
        if arc < 0:
            return 0
        state = target_of(arcs, state, first + arc)


@inline
def _accumulate(options: Masses, count: int) -> None:
    """Turn the first `count` log masses into running sums of their ratios."""
    to_ratios(options, count)
    for k in range(1, count):
        options[0, k] += options[0, k - 1]


@inline
def _pick(running: Floats1, chance: float) -> int:
    """The option at `chance` of the way through these running sums; -1 if none is possible."""
    low, high = 0, len(running) - 1
    if high < 0 or running[high] <= 0:
        return -1
    goal = chance * running[high]
    while low < high:
        middle = (low + high) >> 1
        passed = running[middle] <= goal
        low, high = middle + 1 if passed else low, high if passed else middle
    return low
