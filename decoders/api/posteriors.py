"""What the algorithms and answers that sum over all paths share."""

from collections.abc import Iterator

import numpy as np

from decoders.api.problem import Problem
from decoders.common.arrays import Array, Floats
from decoders.common.cost import Cost, Size
from decoders.inference.forward_backward import by_label, forward_backward, marginals_along
from decoders.inference.forward_backward.passes import lean_span
from decoders.inference.forward_backward.stretches import workspace

# Against a pass of Viterbi: the dearest is one in log space, after both scaled ones have failed.
PASS_COST, SEMI_MARKOV_PASS_COST = 12, 20


def marginals_of(problem: Problem) -> Floats:
    return by_label(problem.factors, problem.posteriors.marginals)


def confidence_blocks(problem: Problem, path: Array) -> Iterator[tuple[int, Floats]]:
    """One sequence's `confidence` a block at a time, in order, each with its first step.

    `path` has the model's states, as integers of any size. Memory does not grow with its length.
    """
    factors = problem.factors
    found = forward_backward(
        factors, problem.emissions, problem.offsets, ["confidence"], None, problem.threads
    )
    for first, gamma in found.marginal_blocks():
        labels, confidence = path[first : first + len(gamma)].astype(np.int64), np.empty(len(gamma))
        marginals_along(gamma, factors.n_labels, labels, confidence)
        yield first, confidence


def cost(size: Size, passes: int, tables: int, blocks: int = 8) -> Cost:
    """That of some passes, some T×Q tables, and some tables for one block with their checkpoints.

    A table of log masses counts three times.
    """
    width = size.states + 1 + 16 * bool(size.longest)  # semi-Markov rows are whole vectors
    span = lean_span(size.steps, size.states, size.longest)
    checkpoints = 2 * (size.steps // span + 2) * 3 * (size.states + 48) * (size.longest + 8)
    tables += bool(tables and size.longest)  # in which the segments are tallied
    cells = (tables * size.steps + blocks * min(span, size.steps)) * width + checkpoints
    cells += 0 if size.longest else workspace(size.steps, size.states)
    each = (SEMI_MARKOV_PASS_COST if size.longest else PASS_COST) * size.pass_operations
    return Cost(passes * each, 8 * cells)
