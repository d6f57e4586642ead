"""Multinomial logistic regression, for symbols and for transitions that depend on covariates."""

from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.model.emissions.regression import Design, log_probabilities, newton_step, safe_step
from decoders.model.kernels.softmax import TILES, Softmaxes, softmax_sums
from decoders.simd.vector import LANES

LONGEST_STEP = 4.0  # in a standardised coefficient, beyond which Newton's parabola is not trusted
DEEPEST = 600.0  # a logit stays this close to its row's highest, so that its probability is not 0


class SoftmaxRegression(NamedTuple):
    """What R regressions with M outcomes have seen. Their logits are R×M, and slopes R×M×C.

    The log-likelihood of each is Σₘ (counts·logit + moments·slopes) − Σₜ weight·ln Σₘ exp(logit +
    slopes·xₜ), so it needs no table of each step's outcomes.
    """

    design: Design  # without NaN
    counts: Floats  # R×M: each outcome's weight over all steps
    moments: Floats  # R×M×C: the same sums, of weight times covariate
    weights: Floats  # R×T: each step's weight over all outcomes

    def log_likelihood(self, logits: Floats, slopes: Floats) -> Floats:
        return self._evaluated(logits, slopes, np.empty((0, 0)), np.empty((0, 0)))

    def improved(
        self, logits: Floats, slopes: Floats, references: Ints, ridge: float
    ) -> tuple[Floats, Floats]:
        """A safeguarded step of Newton's method, which keeps the slopes of each row's reference.

        The logits come back as log-probabilities, and their minus infinities stay.
        """
        (rows, size), design = logits.shape, self.design
        possible = logits > -np.inf
        moving = possible & (np.arange(size) != references[:, None])
        units = np.concatenate([[1.0], design.free / design.scales])
        sums = np.zeros((rows, 1 + size * len(units), size * len(units)))
        before = self._evaluated(logits, slopes, moving.astype(float), sums.reshape(rows, -1))

        penalties = ridge * (np.arange(len(units)) > 0)
        moments = self.moments - ridge * slopes * design.scales**2
        gradient = np.concatenate([self.counts[:, :, None], moments], axis=2) * moving[:, :, None]
        units, penalties = np.tile([units, penalties], size)
        gradient = (gradient.reshape(rows, -1) - sums[:, 0]) * units
        step = newton_step(gradient, sums[:, 1:] * (units * units[:, None]), penalties)
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / LONGEST_STEP, 1.0)

        def moved(step: Floats) -> tuple[Floats, Floats]:
            new = logits + step[:, :, 0]
            new = np.where(possible, np.maximum(new, new.max(axis=1, keepdims=True) - DEEPEST), new)
            return new, slopes + step[:, :, 1:]

        def objective(step: Floats) -> Floats:
            new = moved(step)
            return self.log_likelihood(*new) - design.penalty(new[1], ridge)

        before -= design.penalty(slopes, ridge)
        step = safe_step(objective, (step * units).reshape(rows, size, -1), before)
        logits, slopes = moved(step)
        return log_probabilities(logits, slopes[:, :, :0], np.empty((0, 1)))[0], slopes

    def _evaluated(self, logits: Floats, slopes: Floats, moving: Floats, sums: Floats) -> Floats:
        """The log-likelihoods. It adds their derivatives to `sums`, as `softmax_sums` tells."""
        count, levels = slopes.shape[2], np.zeros(len(logits))
        arrays = logits, slopes.reshape(-1, count), self.design.values, self.weights, moving
        cells = np.empty(LANES * (TILES * (count + logits.shape[1] + 3) + 1))
        softmax_sums(Softmaxes._make(map(np.ascontiguousarray, arrays)), cells, levels, sums)
        linear = np.vecdot(self.counts, np.maximum(logits, -1e200))
        total: Floats = linear + np.einsum("rmc,rmc->r", self.moments, slopes) - levels
        return total
