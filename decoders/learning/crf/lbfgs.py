"""L-BFGS on the penalised likelihood, within a budget."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import minimize

from decoders.common.arrays import Floats
from decoders.common.cost import Cost
from decoders.learning.budget import Budget, Progress
from decoders.learning.crf.blas import serial_blas
from decoders.learning.crf.likelihood import ConditionalLikelihood
from decoders.learning.request import FitRequest

L2 = 1.0
TOLERANCE = 1e-4
WINDOW = 5  # iterations, over which the gain is averaged: one alone is often small by chance
# L-BFGS remembers past steps. More of them save iterations, but each costs a pass over the weights.
FEWEST_STEPS, MOST_STEPS, REMEMBERED_CELLS = 6, 50, 2**20
DAMPING = 0.3
LIMIT_REACHED = 1  # SciPy's status for running out of iterations


@dataclass
class Best:
    """The best point so far."""

    weights: Floats
    objective: float = -np.inf
    log_likelihood: float = -np.inf
    history: list[float] = field(default_factory=list)
    converged: bool = False


class OutOfTime(Exception):
    """Ends the search, in the middle of an iteration if need be."""


def lbfgs(likelihood: ConditionalLikelihood, request: FitRequest, budget: Budget) -> Best:
    l2, size = L2 if request.l2 is None else request.l2, likelihood.size
    tolerance = TOLERANCE if request.tolerance is None else request.tolerance
    memory = min(max(REMEMBERED_CELLS // size, FEWEST_STEPS), MOST_STEPS)
    budget.admit(Cost(100 * memory * size, 8 * (2 * memory + 24) * size))
    best = Best(np.zeros(size))
    # The search runs in units that even out the objective's curvature. That grows with a weight's
    # uses, but features overlap so much that allowing for their square root works best.
    curvature = DAMPING * likelihood.mean_squares * np.sqrt(1 + likelihood.uses) + 2 * l2
    units = (curvature + 1e-100) ** -0.5

    def loss(point: Floats) -> tuple[float, Floats]:
        if best.objective > -np.inf and budget.spent():
            raise OutOfTime
        weights = point * units
        log_likelihood, gradient = likelihood(weights)
        objective = log_likelihood - l2 * float(weights @ weights)
        if objective > best.objective:
            best.weights, best.objective = weights, objective
            best.log_likelihood = log_likelihood
        return -objective, (2 * l2 * weights - gradient) * units

    def note(_: Floats) -> None:
        best.history.append(best.objective)
        budget.progress(Progress(len(best.history), best.objective))
        recent = best.history[-WINDOW - 1 :]
        if recent[WINDOW:] and recent[-1] - recent[0] <= WINDOW * tolerance * abs(recent[-1]):
            raise StopIteration

    options = {"maxcor": memory, "maxiter": request.max_iterations, "maxfun": np.inf}
    options |= {"ftol": np.finfo(float).eps, "gtol": 0}
    with suppress(OutOfTime), serial_blas():
        outcome = minimize(
            loss, best.weights, jac=True, method="L-BFGS-B", callback=note, options=options
        )
        best.converged = outcome.status != LIMIT_REACHED
    return best
