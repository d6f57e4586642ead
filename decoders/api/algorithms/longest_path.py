"""Nguyen's two longest-path heuristics, for first-order chains. They may miss the best path."""

from functools import partial

import numpy as np

from decoders.api.algorithms import viterbi
from decoders.api.algorithms.base import Algorithm
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.cost import Cost, Size
from decoders.errors import DeadEnd, Unsupported
from decoders.inference.blocks import blocks
from decoders.inference.heuristics import follow_heaviest, graph_of
from decoders.inference.paths import NO_SEGMENTATION, block_factors, running_totals


def _run(problem: Problem, pairs: bool) -> Result:
    _check(problem)
    emissions = problem.emissions
    path, totals = np.empty(emissions.steps, np.int64), np.empty(emissions.steps)
    for first, factors, table, rows in blocks(problem.factors, emissions, range(len(path))):
        graph = graph_of(factors, problem.query.arc_weights == "paper", len(path), first)
        if (stuck := follow_heaviest(graph, pairs, table, rows, path)) >= 0:
            viterbi.best_path(problem.factors, emissions)  # raises where there is no path at all
            raise DeadEnd(
                f"'{problem.query.algorithm}' took a state from which no arc leads into step "
                f"{stuck}. A path exists: use 'viterbi' to find it.",
                path=("observations", stuck),
                step=stuck,
            )
        block = block_factors(first, factors, table, rows)
        running_totals(block, problem.offsets, path, NO_SEGMENTATION, totals)
    result = Result(path, totals.item(-1))
    if "step_scores" in problem.query.include:
        result.step_scores = totals
    return result


def _check(problem: Problem) -> None:
    factors, paper = problem.factors, problem.query.arc_weights == "paper"
    if factors.durations is not None or factors.second_order:
        raise Unsupported(
            f"'{problem.query.algorithm}' applies to first-order chains only; use 'viterbi'.",
            path=("algorithm",),
        )
    if paper and factors.start.min() == -np.inf:
        raise Unsupported(
            "The paper's arc weights hold each state's initial factor, so state "
            f"{factors.start.argmin()}, which cannot start a path, could never be visited. "
            "Set 'arc_weights' to 'joint'.",
            path=("arc_weights",),
        )


def _cost(size: Size, pairs: bool) -> Cost:
    """With a run of Viterbi, which tells a dead end from a sequence that has no path."""
    per_step = 150 + 20 * size.states + (5 * size.arcs if pairs else 0)
    return Cost(size.steps * per_step, 16 * size.steps) + viterbi.cost(size)


ALGORITHM = Algorithm(partial(_run, pairs=False), partial(_cost, pairs=False))
ADVANCED = Algorithm(partial(_run, pairs=True), partial(_cost, pairs=True))
