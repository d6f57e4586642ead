"""The parts of a result that predict each step from the steps before it.

With w[t][j] = P(state j at t | steps before t), step t is predicted by the mixture Σⱼ w[t][j]·fⱼ of
the states' laws. `predicted` is its mean, and a residual is Φ⁻¹ of its distribution function.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from decoders.api.answers.base import Answer
from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.arrays import Floats, Ints
from decoders.common.cost import Cost, Size
from decoders.common.stopping import may_stop
from decoders.errors import Unsupported
from decoders.factors.emission_scores import block_steps
from decoders.inference.forward_backward import by_label
from decoders.model.emissions.base import Scorer, TileScorer
from decoders.model.model import Model

FAR = 4.0  # above this residual, only the upper tail holds enough digits
FARTHEST = 5e-324  # the least tail, which makes a residual of 38.5


def _generative(problem: Problem, part: str) -> tuple[Model, Any]:
    if problem.source is None or problem.source[0].exits is None:
        detail = f"Leave {part!r} out: it needs the kind 'hmm' or 'hsmm', and no transcript."
        raise Unsupported(detail, path=("include",))
    return problem.source


def _by_feature(
    problem: Problem, part: str, compute: Callable[[Scorer, Any, Floats], Floats]
) -> Floats:
    """T×N: `compute(the emission, some steps' data, their w)`, a block of steps at a time."""
    model, data = _generative(problem, part)
    emission, q = model.emission, model.n_states
    if not emission.predicts:
        detail = f"Leave {part!r} out: the emission {emission.type!r} has no law for a number."
        raise Unsupported(detail, path=("include",))
    blocks, span = [], block_steps(q * emission.operations // 8 + 1)
    for first in range(0, len(data) or 1, span):
        may_stop()
        weights = problem.posteriors.predicted[first : first + span]
        weights = by_label(problem.factors, weights)
        with np.errstate(all="ignore"):  # NaN stands for what cannot be predicted
            weights = weights / (weights @ np.ones((q, 1)))
            blocks.append(compute(emission, data[first : first + span], weights))
    return np.concatenate(blocks)


def _step_log_likelihoods(problem: Problem, result: Result) -> None:
    _generative(problem, "step_log_likelihoods")
    result.step_log_likelihoods = problem.posteriors.step_log_likelihoods


def _predicted(problem: Problem, result: Result) -> None:
    means = _by_feature(problem, "predicted", _means)
    result.predicted = np.where(np.isfinite(means), means, np.nan)
    model, data = _generative(problem, "predicted")
    if slopes := model.transition_slopes:  # a feature's centre is no forecast of it
        result.predicted[slopes.gaps(data, problem.offsets, slopes.fed_back)] = np.nan


def _residuals(problem: Problem, result: Result) -> None:
    result.residuals = _by_feature(problem, "residuals", _quantiles)


def _numeric_parts(emission: Scorer, data: Any) -> list[tuple[TileScorer, Floats]]:
    return [(part, own) for part, own in emission.by_part(data) if isinstance(part, TileScorer)]


def _means(emission: Scorer, data: Any, weights: Floats) -> Floats:
    return np.hstack([part.predict(own, weights) for part, own in _numeric_parts(emission, data)])


def _quantiles(emission: Scorer, data: Any, weights: Floats) -> Floats:
    def of_tail(steps: Ints | slice, upper: bool) -> Any:
        parts = _numeric_parts(emission, data[steps])
        tails = np.hstack([part.tail(own, weights[steps], upper) for part, own in parts])
        return scipy.special.ndtri(tails.clip(FARTHEST, 1.0))

    quantiles: Floats = of_tail(slice(None), upper=False)
    far = quantiles > FAR
    if (steps := np.flatnonzero(far.any(axis=1))).size:
        quantiles[far] = -of_tail(steps, upper=True)[far[steps]]
    return quantiles


def _cost(size: Size, each: int) -> Cost:
    """`each` is the operations for one feature in one state. Special functions are dear."""
    numbers = size.steps * size.features
    work = 14 * size.pass_operations + each * size.cells * size.features
    return Cost(
        work, 48 * (size.cells + 16 * size.steps) + 16 * numbers + 2**24 * (each > 0), numbers
    )


STEP_LOG_LIKELIHOODS = Answer(
    _step_log_likelihoods,
    lambda size: _cost(size._replace(features=1), 0),
    ("step_log_likelihoods",),
    batches=True,
)
PREDICTED = Answer(_predicted, lambda size: _cost(size, 200), ("predicted",), batches=True)
RESIDUALS = Answer(_residuals, lambda size: _cost(size, 20_000), ("predicted",), batches=True)
