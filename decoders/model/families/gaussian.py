"""One normal law for each state."""

from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from decoders.common.arrays import Floats
from decoders.common.schema import Names, OptionalTable, Table
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.estimation import (
    Estimator,
    FitContext,
    Responsibilities,
    ratio,
)
from decoders.model.emissions.fields import WithCovariates
from decoders.model.emissions.normal import NormalScorer, read_normals
from decoders.model.emissions.normal_fitting import NormalEstimator, Scatter, recentred
from decoders.model.emissions.regression import typical_gap
from decoders.model.observations.rows import Rows
from decoders.model.tables.reader import Reader

CANCELLED = 1e-13  # of a feature's variance: what a regression leaves below this is rounding
DOUBTFUL = 1e-6  # where that is a larger share of what it leaves, the new law may be the worse


class Gaussian(WithCovariates):
    """An observation is N numbers. Covariates act on the mean."""

    type: Literal["gaussian"] = Field(description="The emission family.")
    features: Names | None = Field(None, description="N unique names.")
    means: Table = Field(description="Q×N.")
    variances: OptionalTable = Field(None, description="Q×N, for independent features.")
    covariances: OptionalTable = Field(None, description="Q×N×N, in place of `variances`.")

    def prepare(self, reader: Reader) -> Scorer:
        rows, means, spreads = read_normals(self, [reader.states], reader)
        return self.regressed(partial(GaussianScorer, rows, means, spreads), rows.axis, reader)

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        return RegressionEstimator(context) if context.covariates else GaussianEstimator(context)


class GaussianScorer(NormalScorer):
    type = "gaussian"

    def __init__(
        self, rows: Rows, means: Floats, spreads: Floats, slopes: Floats | None = None
    ) -> None:
        super().__init__(rows, np.ones((len(means), 1)), means[:, None], spreads[:, None], slopes)


class GaussianEstimator(NormalEstimator):
    def estimate(self, gamma: Responsibilities, previous: Any) -> Scorer:
        if previous:
            laws = previous.means[:, 0], previous.spreads[:, 0]
        else:
            laws = self.guess(gamma, self.data)
        return GaussianScorer(self.rows, *self.improve(gamma, *laws))

    def document(self, scorer: GaussianScorer) -> dict[str, Any]:
        return self.fields(scorer.means[:, 0], scorer.spreads[:, 0])


class RegressionEstimator(GaussianEstimator):
    """Weighted least squares, from each state's joint moments of the covariates x and features y.

    So that no digits cancel, moments are taken around each state's own mean of x, and a trend that
    most steps follow is taken out of y first. One that an outlier makes is not.
    """

    def __init__(self, context: FitContext) -> None:
        super().__init__(context)
        self.design = design = context.design(len(self.data))
        x, seen = (
            design.values.T / design.scales,
            design.complete & ~np.isnan(self.data).all(axis=1),
        )
        whole = design.complete & ~np.isnan(self.data).any(axis=1)
        coefficients = np.linalg.lstsq(design.matrix.T[whole], self.data[whole])[0]
        self.trend = design.slopes_of(coefficients.T) * design.scales  # N×C, on the scale of x
        if whole.any():
            y = self.data[whole]
            self.trend[typical_gap(y - x[whole] @ self.trend.T) > typical_gap(y) / 100] = 0.0
        joint = np.hstack([x, self.data - x @ self.trend.T])
        self.scatter = Scatter(np.where(seen[:, None], joint, np.nan))
        self.covariates, self.detrended = map(
            np.ascontiguousarray, np.hsplit(self.scatter.data, [x.shape[1]])
        )
        self.exact, size = not len(self.scatter.partial), joint.shape[1]
        context.reserve(self.n_states * size * (size + 16))
        context.reserve_steps(2 * size + 2 * self.n_states)
        each = 4 * len(joint) + size * (200 + 10 * len(self.scatter.partial))
        context.admit_work(self.n_states * size**2 * each)

    def estimate(self, gamma: Responsibilities, previous: Any) -> Scorer:
        (width, count), free = self.trend.shape, self.design.free
        if previous:
            means, old = previous.means[:, 0], previous.spreads[:, 0]
            slopes = previous.slopes * self.design.scales - self.trend
        else:
            means, old = self.guess(gamma, self.detrended)
            slopes = np.zeros((gamma.n_states, width, count))
        # With x standard normal, the old law is a joint one: (x, y) = mixing·(x, residual).
        mixing = np.tile(np.eye(count + width), (gamma.n_states, 1, 1))
        joint = mixing.copy()
        mixing[:, count:, :count] = slopes
        joint[:, count:, count:] = old if self.full else old[:, :, None] * np.eye(width)
        counts, sums, _ = gamma.moments(self.covariates)
        usual = ratio(sums, counts, 0.0)
        centres = np.concatenate([usual, means + np.vecdot(slopes, usual[:, None])], axis=1)
        # Under a steep slope the residual is lost in rounding, which must not leave it singular.
        joint = mixing @ joint @ mixing.mT * (1 + CANCELLED * np.eye(count + width))
        counts, centres, joint = recentred(partial(self.scatter.moments, gamma, joint), centres)

        among = joint[:, :count, :count]
        gradient = (joint[:, count:, :count] - slopes @ among) * free
        # A covariate that is constant within a state, but for rounding, leaves its slope alone.
        damping = 1e-11 * among.diagonal(0, 1, 2) + (1e-11 * usual) ** 2 + 1e-100
        among = among * (free[:, None] & free) + damping[:, None] * np.eye(count)
        slopes = slopes + np.linalg.solve(among, gradient.mT).mT
        means = centres[:, count:] - np.vecdot(slopes, centres[:, None, :count])
        mixing[:, count:, :count] = -slopes
        new = mixing[:, count:] @ joint @ mixing[:, count:].mT
        rounding = CANCELLED * joint[:, count:, count:] * np.eye(width)
        doubtful = not self.exact or np.count_nonzero((rounding > DOUBTFUL * new).diagonal(0, 1, 2))
        new += rounding
        new = new if self.full else new.diagonal(0, 1, 2)
        spreads = self.constrained(gamma, counts[:, count:], means, new, old)
        found = GaussianScorer(
            self.rows, means, spreads, (slopes + self.trend) / self.design.scales
        )
        return self._better_of(gamma, found, previous) if previous and doubtful else found

    def _better_of(self, gamma: Responsibilities, new: Any, old: Any) -> Scorer:
        """Each state's likelier law, where a fill value may have left the moments few digits."""
        after, before = (one.given(self.design.values).table_of(self.data) for one in (new, old))
        weights = gamma.by_state().T
        with np.errstate(invalid="ignore", over="ignore"):
            gains = (weights * (after - before)).sum(axis=0, where=weights > 0)
        better = (gamma.pooled(gains) if self.tied else gains) >= 0
        means, spreads, slopes = (
            np.where(better, getattr(new, name).T, getattr(old, name).T).T
            for name in ("means", "spreads", "slopes")
        )
        return GaussianScorer(self.rows, means[:, 0].copy(), spreads[:, 0].copy(), slopes.copy())

    def document(self, scorer: GaussianScorer) -> dict[str, Any]:
        return super().document(scorer) | {"slopes": scorer.slopes}
