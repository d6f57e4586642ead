"""L-BFGS on log P(labels | observations) − l1·Σ|w| − l2·Σw², within a budget.

|w| has no slope at 0. So with `l1` each weight is the difference of two numbers that are bounded
below by 0, whose sum stands for its size.
"""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import Bounds, minimize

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
BOUND_BYTES = 400  # for each weight: SciPy turns its bounds into Python objects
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
    l1 = request.l1 or 0.0
    signs = np.array([[1.0], [-1.0]] if l1 else [[1.0]])
    tolerance = TOLERANCE if request.tolerance is None else request.tolerance
    memory = min(max(REMEMBERED_CELLS // size, FEWEST_STEPS), MOST_STEPS)
    each = 8 * (2 * memory + 24) * len(signs) + BOUND_BYTES * bool(l1)
    budget.admit(Cost(100 * memory * size, each * size))
    best = Best(likelihood.initial)
    # The search runs in units that even out the objective's curvature. That grows with a weight's
    # uses, but features overlap so much that allowing for their square root works best.
    curvature = DAMPING * likelihood.mean_squares * np.sqrt(1 + likelihood.uses) + 2 * l2
    units = (curvature + 1e-100) ** -0.5

    def loss(point: Floats) -> tuple[float, Floats]:
        if best.objective > -np.inf and budget.spent():
            raise OutOfTime
        weights = (signs * point.reshape(-1, size)).sum(axis=0) * units
        log_likelihood, gradient = likelihood(weights)
        norm = float(np.abs(weights).sum())
        objective = log_likelihood - l2 * float(weights @ weights) - l1 * norm
        if objective > best.objective:
            best.weights, best.objective = weights, objective
            best.log_likelihood = log_likelihood
        overlap = l1 * (point.reshape(-1, size).sum(axis=0) @ units - norm)
        slopes = (signs * (2 * l2 * weights - gradient) + l1) * units
        return overlap - objective, slopes.ravel()

    def note(_: Floats) -> None:
        best.history.append(best.objective)
        budget.progress(Progress(len(best.history), best.objective))
        recent = best.history[-WINDOW - 1 :]
        if recent[WINDOW:] and recent[-1] - recent[0] <= WINDOW * tolerance * abs(recent[-1]):
            raise StopIteration

    options = {"maxcor": memory, "maxiter": request.max_iterations, "maxfun": np.inf}
    options |= {"ftol": np.finfo(float).eps, "gtol": 0}
    first = (signs * best.weights / units).ravel()
    first, bounds = (first.clip(0), Bounds(0, np.inf)) if l1 else (first, None)
    with suppress(OutOfTime), serial_blas():
        outcome = minimize(
            loss, first, jac=True, bounds=bounds, method="L-BFGS-B", callback=note, options=options
        )
        best.converged = outcome.status != LIMIT_REACHED
    return best
