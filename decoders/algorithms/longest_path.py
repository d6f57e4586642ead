"""Nguyen's two longest-path heuristics, for first-order chains. They may miss the best path."""

from functools import partial

import numpy as np

from decoders.algorithms import viterbi
from decoders.algorithms.base import Algorithm
from decoders.errors import DeadEnd, Unsupported
from decoders.factors.paths import NO_DIVISION, NO_LENGTHS
from decoders.kernels.arcs import Arcs
from decoders.kernels.paths.greedy import Graph, follow_heaviest
from decoders.kernels.paths.scoring import running_totals
from decoders.problem import Problem
from decoders.result import Result
from decoders.size import Cost, Size


def _run(problem: Problem, pairs: bool) -> Result:
    graph, evidence = _graph(problem), problem.evidence
    path, totals = np.empty(evidence.steps, np.int64), np.empty(evidence.steps)
    span = evidence.span + evidence.span % 2  # no block ends within a pair
    for first in range(0, evidence.steps, span):
        block = *evidence.block(first, min(first + span, evidence.steps)), first, path
        if (stuck := follow_heaviest(graph, pairs, *block)) >= 0:
            viterbi.best_path(problem.factors, evidence)  # raises where there is no path at all
            raise DeadEnd(
                f"'{problem.options.algorithm}' took a state from which no arc leads into step "
                f"{stuck}. A path exists: use 'viterbi' to find it.",
                pointer=f"/observations/{stuck}",
                step=stuck,
            )
        running_totals(graph.start, graph.end, graph.arcs, NO_LENGTHS, *block, NO_DIVISION, totals)
    result = Result(path, totals.item(-1))
    if "step_scores" in problem.include:
        result.step_scores = totals
    return result


def _graph(problem: Problem) -> Graph:
    factors, paper = problem.factors, problem.options.arc_weights == "paper"
    if factors.lengths is not None or factors.second_order:
        raise Unsupported(
            f"'{problem.options.algorithm}' applies to first-order chains only; use 'viterbi'.",
            pointer="/algorithm",
        )
    if paper and factors.start.min() == -np.inf:
        raise Unsupported(
            "The paper's arc weights hold each state's initial factor, so state "
            f"{factors.start.argmin()}, which cannot start a path, could never be visited. "
            "Set 'arc_weights' to 'joint'.",
            pointer="/arc_weights",
        )
    offsets = np.array((0, factors.n_states))
    opening = Arcs(offsets, offsets[:0], factors.start, 0)
    moves, steps = factors.moves, problem.evidence.steps
    return Graph(factors.start, factors.end, opening, moves.arcs, moves.bounds, paper, steps)


def _cost(size: Size, pairs: bool) -> Cost:
    """With a run of Viterbi, which tells a dead end from a sequence that has no path."""
    per_step = 150 + 20 * size.states + (5 * size.arcs if pairs else 0)
    return Cost(size.steps * per_step, 16 * size.steps) + viterbi.cost(size)


ALGORITHM = Algorithm(partial(_run, pairs=False), partial(_cost, pairs=False))
ADVANCED = Algorithm(partial(_run, pairs=True), partial(_cost, pairs=True))
