"""Among the paths that the model allows, the one with the greatest product of marginals."""

import numpy as np

from decoders.api.algorithms import posterior, viterbi
from decoders.api.algorithms.base import Algorithm
from decoders.api.posteriors import cost as sums_cost
from decoders.api.posteriors import marginals_of
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost, Size
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.forward_backward import forward_backward

# A marginal above this is right to many digits, and a smaller one may have been rounded to 0.
SURE = 1e-15


def _run(problem: Problem) -> Result:
    posterior.require_path(problem)
    factors, marginals = problem.factors, marginals_of(problem)
    # Raising the small marginals helps only the paths through them, so a best without them holds.
    path = _best_allowed(factors, np.log(np.maximum(marginals, SURE)))
    if marginals[np.arange(len(path)), factors.labels(path)].min() <= SURE:
        path = _best_allowed(factors, _log_marginals(problem))
    return posterior.scored(problem, path)


def _log_marginals(problem: Problem) -> Floats:
    """By passes of their own in log space, where nothing that is possible underflows."""
    factors, emissions = problem.factors, problem.emissions
    found = forward_backward(factors, emissions, np.array((0, emissions.steps)), ["log_marginals"])
    by_label = found.log_marginals.reshape(emissions.steps, -1, factors.n_labels)
    sums: Floats = np.logaddexp.reduce(by_label, axis=1)
    return sums


def _best_allowed(factors: Factors, scores: Floats) -> Ints:
    emissions = EmissionScores.of_table(scores)
    if factors.second_order:
        emissions = emissions.over(factors.state_labels)
    return viterbi.best_path(factors.unweighted, emissions).path


def cost(size: Size) -> Cost:
    choosing = viterbi.cost(size) + Cost(size.pass_operations + 300 * size.cells, 24 * size.cells)
    again = choosing + sums_cost(size, 4, 2, 12)  # in log space
    return posterior.cost(size) + choosing + again


ALGORITHM = Algorithm(_run, cost, outputs=("marginals",))
