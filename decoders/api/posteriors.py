"""What the algorithms and answers that sum over all paths share."""

import numpy as np

from decoders.api.problem import Problem
from decoders.common.arrays import Floats
from decoders.common.cost import Cost, Size
from decoders.factors.factors import Factors

# Against a pass of Viterbi: the dearest is one in log space, after both scaled ones have failed.
PASS_COST, SEMI_MARKOV_PASS_COST = 8, 14


def marginals_of(problem: Problem) -> Floats:
    return by_label(problem.factors, problem.posteriors.marginals)


def by_label(factors: Factors, probabilities: Floats) -> Floats:
    """A table over the model's own states, from one over the pairs of a second-order chain."""
    if not factors.second_order:
        return probabilities
    q = factors.n_labels
    sums: Floats = np.minimum(probabilities.reshape(-1, q + 1, q).sum(axis=1), 1.0)
    return sums


def cost(size: Size, passes: int, tables: int) -> Cost:
    """That of some passes and some T×Q tables, whose rows are whole vectors if semi-Markov."""
    cells = size.steps * (size.states + 16 * bool(size.longest))
    ages = 16 * (size.states + 16) * (size.longest + 16)
    each = (SEMI_MARKOV_PASS_COST if size.longest else PASS_COST) * size.pass_operations
    return Cost(passes * each, 8 * tables * (cells + size.steps) + ages)
