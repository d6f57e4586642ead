"""`terms`: what each cell of Viterbi's trellis adds to the score of its best predecessor.

The table has the trellis's shape, and a last axis of transition, emission, duration and final:

    trellis[t][j] = trellis[t - length][backpointers[t][j]] + transition + emission + duration

Where the path starts, the transition is the initial factor. Final is 0 before the last step.
"""

import numpy as np

from decoders.api.algorithms.viterbi import best_path
from decoders.api.answers.base import Answer
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost, Size
from decoders.common.stopping import may_stop
from decoders.factors.durations import table_number
from decoders.factors.transitions import Transitions


def _terms(problem: Problem, result: Result) -> None:
    if problem.query.algorithm != "viterbi":
        return
    factors, steps, q = problem.factors, problem.emissions.steps, problem.factors.n_labels
    best = best_path(factors, problem.emissions, ("backpointers", "trellis"))
    assert best.backpointers is not None
    assert best.trellis is not None
    cell: tuple[Ints, ...] = np.indices(best.trellis.shape, sparse=True)
    step, state, source = cell[0], cell[-1], best.backpointers.astype(np.int64)
    if factors.second_order:  # The pair (previous, current) is one state; at first, previous is Q.
        state = np.where(step, cell[1], q) * q + state
        source = np.where(step == 1, q, source) * q + cell[1]

    terms = np.zeros((*best.trellis.shape, 4))
    transition, emission, duration, final = np.moveaxis(terms, -1, 0)
    table, first = problem.emissions.table(), step
    if problem.source:
        model, data = problem.source
        table += model.levels(data)[:, None]
    if factors.durations is None or best.durations is None:
        emission[:] = table[step, state]
    else:
        length = np.maximum(best.durations, 1)
        first = step + 1 - length
        emission[:] = _segment_sums(table, first)
        number = table_number(first > 0, step == steps - 1)
        duration[:] = factors.durations.tables[number, state, length - 1]
    moves = _moves(factors.transitions, *np.broadcast_arrays(first, source, state))
    transition[:] = np.where(first > 0, moves, factors.start[state])
    final[:] = np.where(step == steps - 1, factors.end[state], 0)
    terms[best.trellis == -np.inf] = -np.inf
    result.terms = terms


def _segment_sums(table: Floats, first: Ints) -> Floats:
    """T×Q: each state's scores from step `first[t][j]` to t. Running totals would cancel badly."""
    sums = np.empty_like(table)
    for state, column in enumerate(table.T):
        may_stop()
        bounds = np.stack([first[:, state], np.arange(1, len(table) + 1)], axis=1)
        sums[:, state] = np.add.reduceat(np.append(column, 0), bounds.ravel())[::2]
    return sums


def _moves(transitions: Transitions, step: Ints, source: Ints, target: Ints) -> Floats:
    """The log factor of each arc into its step. Where there is no such arc, it means nothing."""
    if not transitions.per_step:
        return transitions.between(source.clip(0), target)
    moves = np.zeros(step.shape)
    for first in range(1, len(step), transitions.span):
        may_stop()
        rows = slice(first, min(first + transitions.span, len(step)))
        matrices = transitions.block(rows.start, rows.stop).weights
        moves[rows] = matrices[step[rows] - first, source[rows], target[rows]]
    return moves


def _cost(size: Size) -> Cost:
    operations = 2 * size.pass_operations + 400 * size.cells
    return Cost(operations, 160 * size.cells + 8 * size.arcs, 4 * size.cells)


TERMS = Answer(_terms, _cost)
