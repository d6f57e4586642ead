"""The exact best path, in O(T·arcs) for chains and O(T·(arcs + Q·D)) for semi-Markov models."""

import numpy as np

from decoders.api.algorithms.base import Algorithm
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.arrays import Array, Floats, Ints
from decoders.common.cost import Cost, Size
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.n_best import n_best
from decoders.inference.paths import Alternative
from decoders.inference.viterbi.sweep import LONG, Sweep, no_path


def best_path(factors: Factors, emissions: EmissionScores, include: tuple[str, ...] = ()) -> Result:
    sweep = _swept(factors, emissions, "trellis" in include)
    return result_of(sweep, slice(emissions.steps), sweep.totals.item(), include)


def bare_path(factors: Factors, table: Floats, rows: Ints) -> Result | None:
    """The path of a first-order chain over one block of obs; None if there is no path."""
    sweep = Sweep(factors, len(rows), np.array((0, len(rows)), LONG))
    sweep.run_block(table, rows)
    score = sweep.totals.item()
    return Result(sweep.path, score) if score > -np.inf else None


def _swept(factors: Factors, emissions: EmissionScores, trellis: bool) -> Sweep:
    sweep = Sweep(factors, emissions.steps, np.array((0, emissions.steps)), trellis)
    sweep.run(emissions)
    if sweep.totals.item() == -np.inf:
        raise no_path(factors, emissions)
    return sweep


def result_of(sweep: Sweep, steps: slice, score: float, include: tuple[str, ...]) -> Result:
    """One sequence's part of a finished sweep."""
    factors = sweep.factors
    segmentation = None if factors.durations is None else sweep.path[sweep.steps :][steps]
    result = Result(sweep.path[steps], score, segmentation)
    if "backpointers" in include:
        sources, *lengths = sweep.choice_tables()[:, steps]
        if lengths:
            result.durations = lengths[0]
            sources = _by_segment_end(sources, lengths[0])
        result.backpointers = _over_labels(factors, sources, pointers=True)
    if "trellis" in include:
        result.trellis = _over_labels(factors, sweep.trellis.reshape(-1, factors.n_states)[steps])
    return result


def _by_segment_end(sources: Array, lengths: Array) -> Array:
    """Move each segment's source from its first step, where it was found, to its last."""
    steps, states = lengths.shape
    starts = np.arange(states, (steps + 1) * states).reshape(steps, states)
    starts -= lengths.astype(np.int64) * states
    return np.where(lengths > 0, sources.take(starts, mode="clip"), -1)


def _over_labels(factors: Factors, table: Array, pointers: bool = False) -> Array:
    """For a chain over pairs: [t][previous][current], and pointers to the state before previous.

    Step 0 has no previous state, so its scores stand in every row.
    """
    if not factors.second_order:
        return table
    q = factors.n_labels
    cube = table.reshape(len(table), q + 1, q)
    if pointers:
        return np.where(cube[:, :q] < q * q, cube[:, :q] // q, -1)
    cube[:1, :q] = cube[:1, q:]
    return np.ascontiguousarray(cube[:, :q])


def _run(problem: Problem) -> Result:
    if not problem.options.n_best:
        return best_path(problem.factors, problem.emissions, problem.include)
    sweep = problem.shared[Sweep] = _swept(problem.factors, problem.emissions, trellis=True)
    return result_of(sweep, slice(sweep.steps), sweep.totals.item(), problem.include)


def _rank(problem: Problem, result: Result) -> list[Alternative]:
    sweep = problem.shared[Sweep]
    return n_best.ranked(sweep, problem.emissions, result, problem.options.n_best or 1)


def cost(size: Size) -> Cost:
    choices = size.cells * (4 if size.states >= 2**15 else 2) * (2 if size.longest else 1)
    sweep = Cost(size.pass_operations, choices + 16 * size.steps, size.steps)
    return sweep + n_best.cost(size) if size.n_best else sweep


ALGORITHM = Algorithm(_run, cost, _rank)
