"""The arithmetic of M-steps that have no closed form: weighted means, and safeguarded steps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from decoders.common.arrays import Array, Bools, Floats, Ints
from decoders.common.stopping import may_stop
from decoders.model.kernels.softmax import log_softmax
from decoders.model.kernels.tiles import workspace

CHUNK_CELLS = 2**17
DAMPING = 1e-11  # leaves alone a slope on which a state has no evidence
SHRINKINGS = 10  # of a step that does not raise the objective, to a quarter each time
ROUNDING = 1e-14  # a share of the objective by which it may seem to fall
STRONG_TREND = 0.5  # leaves less than this share of the values' spread
PROBE = 1e-3  # the step on the log scale from which a derivative is taken


@dataclass(frozen=True)
class Design:
    """The covariates of a regression. A state's coefficients are its intercept and free slopes."""

    values: Floats  # C×T, measured from their centres
    free: Bools  # whether each has a slope: a reference level has none
    scales: Floats  # the standard deviation of each, so that no result depends on its unit

    def at(self, steps: Any) -> "Design":
        return Design(np.ascontiguousarray(self.values[:, steps]), self.free, self.scales)

    @cached_property
    def complete(self) -> Bools:
        """Whether each step has all covariates."""
        return np.asarray(~np.isnan(self.values).any(axis=0))

    @cached_property
    def matrix(self) -> Floats:
        """P×T: a row of ones, and each free covariate in units of its scale."""
        standard = self.values[self.free] / self.scales[self.free, None]
        return np.vstack([np.ones(standard.shape[1]), standard])

    def slopes_of(self, coefficients: Floats) -> Floats:
        """…×C slopes, from …×P coefficients."""
        slopes = np.zeros((*coefficients.shape[:-1], len(self.free)))
        slopes[..., self.free] = coefficients[..., 1:] / self.scales[self.free]
        return slopes

    def coefficients_of(self, slopes: Floats) -> Floats:
        """The reverse, with intercepts of 0."""
        standard = (slopes * self.scales)[..., self.free]
        return np.concatenate([np.zeros((*slopes.shape[:-1], 1)), standard], axis=-1)

    def detrended(self, column: Floats) -> Floats:
        """The residuals of T values that mostly follow the covariates; else the values."""
        seen = self.complete & ~np.isnan(column)
        if np.count_nonzero(seen) <= len(self.matrix):
            return column
        trend: Floats = np.linalg.lstsq(self.matrix.T[seen], column[seen])[0] @ self.matrix
        residuals = column - trend
        strong = typical_gap(residuals[seen]) < STRONG_TREND * typical_gap(column[seen])
        return residuals if strong else column

    def penalty(self, slopes: Floats, ridge: float) -> Floats:
        """ridge/2·Σ (slope·scale)² for each state, which keeps a separating slope finite."""
        squares: Floats = ((slopes * self.scales) ** 2).reshape(len(slopes), -1).sum(axis=1)
        return ridge / 2 * squares


@dataclass
class WeightedValues:
    """One feature's T values, without gaps, with each state's weight on them."""

    x: Floats
    weights: Floats  # Q×T
    floor: float  # the least variance
    scores: Callable[[Any], Floats]  # the T×Q log densities under a law, with the present slopes
    shift: Floats = field(default_factory=lambda: np.zeros(1))  # slopes·covariates, Q×T or just 0
    statistics: dict[Any, Floats] = field(default_factory=dict)

    @cached_property
    def totals(self) -> Floats:
        totals: Floats = self.weights.sum(axis=1, keepdims=True)
        return totals

    @property
    def shifted(self) -> bool:
        return self.shift.ndim > 1

    def of(self, statistic: Callable[[Floats], Array]) -> Array:
        """statistic(x), which is computed once for the whole fit."""
        if statistic not in self.statistics:
            self.statistics[statistic] = statistic(self.x)
        return self.statistics[statistic]

    def mean(self, values: Floats) -> Floats:
        """Q×1: each state's weighted mean of T values, or of its own row of Q×T."""
        means: Floats = np.vecdot(self.weights, values)[:, None] / self.totals
        return means

    def quantile(self, share: float) -> Floats:
        """Q×1: the least value that has this share of each state's weight at or below it."""
        order = self.of(np.argsort)
        below = self.weights[:, order].cumsum(axis=1)
        quantiles: Floats = self.x[order[(below < share * below[:, -1:]).sum(axis=1)], None]
        return quantiles

    def log_likelihood(self, scores: Floats) -> Floats:
        """Q×1: Σₜ weight·score. A value that is impossible counts only where it has weight."""
        sums: Floats = np.vecdot(self.weights, np.maximum(scores, -1e200).T)[:, None]
        return sums

    def improved(self, law: Any, name: str) -> Floats:
        """One positive parameter, after a Newton step on its logarithm by finite differences."""
        old = getattr(law, name)
        low, high = np.minimum(law.limits[name][0], old), np.maximum(law.limits[name][1], old)

        def objective(step: Floats | float) -> Floats:
            return self.log_likelihood(self.scores(law.replaced(**{name: old * np.exp(step)})))

        below, here, above = map(objective, (-PROBE, 0.0, PROBE))
        slope, bend = (above - below) / (2 * PROBE), (2 * here - above - below) / PROBE**2
        step = np.nan_to_num(slope / np.maximum(bend, np.abs(slope) / 2))
        step = step.clip(np.log(low / old), np.log(high / old))
        new: Floats = old * np.exp(safe_step(objective, step, here))
        return new


def typical_gap(values: Floats) -> Floats:
    """Each column's median distance from its median."""
    gaps: Floats = np.median(np.abs(values - np.median(values, axis=0)), axis=0)
    return gaps


def safe_step(objective: Callable[[Floats], Floats], step: Floats, before: Floats) -> Floats:
    """Each state's row of `step`, shrunk until that state's objective is no lower than `before`."""
    before = before.ravel() - ROUNDING * np.abs(before.ravel())
    step = np.where(np.isfinite(step), step, 0.0)
    for _ in range(SHRINKINGS):
        worse = ~(objective(step).ravel() >= before)
        if not worse.any():
            return step
        step[worse] /= 4
    step[worse] = 0.0
    return step


def weighted_grams(weights: Floats, matrix: Floats) -> Floats:
    """Σₜ weights[…][t]·d·dᵀ for each row of `weights`, where d is a column of the P×T `matrix`."""
    size, steps = matrix.shape
    grams = np.zeros((*weights.shape[:-1], size * size))
    span = max(CHUNK_CELLS // size**2, 64)
    for first in range(0, steps, span):
        may_stop()
        chunk = matrix[:, first : first + span]
        products = (chunk[:, None] * chunk).reshape(size**2, -1)
        grams += weights[..., first : first + span] @ products.T
    return grams.reshape(*weights.shape[:-1], size, size)


def newton_step(gradient: Floats, curvature: Floats, penalty: Array) -> Floats:
    """Q×P: (curvature + diag(penalty))⁻¹·gradient for each state. `curvature` is overwritten."""
    diagonal = np.einsum("qii->qi", curvature)
    diagonal += penalty + DAMPING * diagonal.max(axis=1, keepdims=True) + 1e-200
    return np.asarray(np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0], np.float64)


def log_probabilities(
    logits: Floats, slopes: Floats, covariates: Floats, symbols: Ints | None = None
) -> Floats:
    """T×Q×M: ln softmax(logits + slopes·x), from Q×M logits, Q×M×C slopes and C×T covariates.

    With T `symbols`, T×Q: those of each step's own, and 0 where it or a covariate is missing.
    """
    (count, steps), rows = covariates.shape, len(logits)
    out = np.empty((steps, logits.size if symbols is None else rows))
    picks = np.empty(0) if symbols is None else symbols.astype(np.float64)
    logits, slopes, covariates = map(np.ascontiguousarray, (logits, slopes, covariates))
    cells = workspace(count + logits.size)
    log_softmax(logits, slopes.reshape(logits.size, count), covariates, picks, cells, out)
    return out.reshape(steps, *logits.shape) if symbols is None else out
