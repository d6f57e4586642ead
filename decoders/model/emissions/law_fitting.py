"""Fits a law of single numbers, one feature at a time, with its slopes and its mass at zero."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.common.stopping import may_stop
from decoders.model.emissions.collapse import collapsed
from decoders.model.emissions.estimation import (
    FitContext,
    Responsibilities,
    RowEstimator,
    log_dirichlet,
    ratio,
)
from decoders.model.emissions.law import Law, LawScorer, with_zero
from decoders.model.emissions.regression import (
    Design,
    WeightedValues,
    newton_step,
    safe_step,
    weighted_grams,
)
from decoders.model.observations.rows import Rows
from decoders.model.tables.axes import Axis

CELLS_PER_WEIGHT = 6  # in the Q×T tables of one estimate
OPERATIONS_PER_WEIGHT = 500
DECILE_RANGE = 2.56  # standard deviations of a normal law, from its first decile to its last


class Feature(NamedTuple):
    """One feature's values at the steps where the law itself applies."""

    x: Floats
    design: Design
    steps: Any  # their numbers, or a slice of all
    zeros: Ints  # the steps that are left out because a continuous law cannot give their 0
    groups: Ints | None  # where equal counts are taken together: each step's place in `x`
    statistics: dict[Any, Floats]

    def weights(self, gamma: Responsibilities) -> tuple[Floats, Floats]:
        """Each state's weight on each of `x`, and on each of `zeros`."""
        if self.groups is not None:
            return gamma.by_group(self.groups, len(self.x)), np.empty((gamma.n_states, 0))
        weights = gamma.by_state()
        own = weights if isinstance(self.steps, slice) else weights.take(self.steps, axis=1)
        return own, weights.take(self.zeros, axis=1)


class LawEstimator(RowEstimator):
    """An estimate is one round of conditional M-steps: z, then the slopes, then the law."""

    exact = False

    def __init__(
        self, context: FitContext, law: type[Law], scorer: type[LawScorer], may_inflate: bool
    ) -> None:
        self.law, self.scorer, start = law, scorer, context.start
        asked = start.zeros is not None if start else context.options.zero_inflated
        if law.cell.whole:
            context.keep("zero_inflated", asked)
        # A continuous law gets a mass at zero wherever the data need one.
        self.cell = with_zero(law.cell) if may_inflate and (asked or not start) else law.cell
        super().__init__(context)
        self.inflated = asked or (law.cell.low > 0 and bool((self.data == 0).any()))
        self.rows = Rows(self.rows.axis, self.cell if self.inflated else law.cell)
        self.points = law.coordinates(self.data)
        self.single = Rows(Axis("feature", 1), law.cell)
        self.design = context.design(len(self.data))
        self.ridge = self.pseudocount * (law.link != "identity")
        width, size = self.data.shape[1], len(self.design.matrix)
        context.reserve(self.n_states * (width * (law.size + size) + size**2))
        context.reserve_steps(CELLS_PER_WEIGHT * self.n_states + width * (size + 2))
        each = OPERATIONS_PER_WEIGHT + 4 * size**2
        context.admit_work(each * self.data.size * self.n_states)
        self.features = [self._feature(column) for column in self.data.T]

    def _feature(self, column: Floats) -> Feature:
        seen = ~np.isnan(column) & self.design.complete
        own = seen & (column >= self.law.cell.low)
        steps = slice(None) if own.all() else np.flatnonzero(own)
        x, groups = column[steps].copy(), None
        if self.law.cell.whole and not self.regressed:
            x = np.unique(x)
            groups = x.searchsorted(column)  # NaN comes after all
        return Feature(x, self.design.at(steps), steps, np.flatnonzero(seen & ~own), groups, {})

    def estimate(self, gamma: Responsibilities, previous: Any) -> LawScorer:
        with np.errstate(all="ignore"):  # a state without weight gives NaN, and keeps its law
            fitted = [self._fitted(n, gamma, previous) for n in range(len(self.features))]
        laws, zeros, slopes = zip(*fitted, strict=True)
        joined = {
            name: np.hstack([getattr(one, name) for one in laws]) for name in self.law.domains
        }
        law = laws[0].replaced(**joined)
        inflation = np.hstack(zeros) if self.inflated else None
        return self.scorer(self.rows, law, inflation, np.stack(slopes, axis=1))

    def _fitted(self, n: int, gamma: Responsibilities, previous: Any) -> tuple[Law, Any, Floats]:
        """Feature n's law and z, which are Q×1, and its Q×C slopes."""
        may_stop()
        feature, zeros = self.features[n], None
        own, on_zeros = feature.weights(gamma)
        slopes = previous.slopes[:, n] if previous else np.zeros((len(own), len(self.design.free)))
        values = self._values(n, own, slopes)
        law = previous.law.map(lambda array: array[:, n, None]) if previous else self._guess(values)
        if self.inflated:
            old = previous.zeros[:, n, None] if previous else np.full((len(own), 1), 0.5)
            zeros, own = self._inflation(feature, on_zeros, own, law, slopes, old)
            values = self._values(n, own, slopes)
        if slopes.size:
            law, slopes = self._regressed(feature, values, law, slopes)
            values = replace(self._values(n, own, slopes), shift=slopes @ feature.design.values)
        return self._within_limits(law.maximized(values), law), zeros, slopes

    def _values(self, n: int, weights: Floats, slopes: Floats) -> WeightedValues:
        feature = self.features[n]
        scores = partial(self._scores, feature, slopes=slopes)
        floor = float(self.floors[n])
        return WeightedValues(feature.x, weights, floor, scores, statistics=feature.statistics)

    def _scores(self, feature: Feature, law: Law, slopes: Floats) -> Floats:
        scorer = self.scorer(self.single, law, None, slopes[:, None])
        return scorer.given(feature.design.values).score(feature.x[:, None])[0]

    def _guess(self, values: WeightedValues) -> Law:
        """By moments, or for heavy tails by quantiles. A state without weight takes all steps'."""
        if not len(values.x):
            values = replace(values, x=np.array([0.5]), weights=np.ones((len(values.weights), 1)))
        values = replace(values, weights=values.weights + 1e-100)
        if self.law.heavy_tailed:
            means = values.quantile(0.5)
            variances = ((values.quantile(0.9) - values.quantile(0.1)) / DECILE_RANGE) ** 2
        else:
            means = values.mean(values.x)
            variances = values.mean((values.x - means) ** 2)
        return self._within_limits(self.law.near(means, np.maximum(variances, values.floor)), None)

    def _within_limits(self, law: Law, old: Law | None) -> Law:
        """A parameter that started outside its limits may stay there, and NaN leaves it alone."""
        parameters = {}
        for name, domain in law.domains.items():
            low, high = law.limits.get(name, (domain.low, domain.high))
            new = getattr(law, name)
            before = getattr(old, name) if old else np.clip(np.nan_to_num(new), low, high)
            new = np.minimum(np.maximum(new, np.minimum(low, before)), np.maximum(high, before))
            parameters[name] = np.where(new == new, new, before)
        return law.replaced(**parameters)

    def _inflation(
        self, feature: Feature, on_zeros: Floats, own: Floats, law: Law, slopes: Floats, old: Floats
    ) -> tuple[Floats, Floats]:
        """The new z, and the weights left to the law. A count's zeros are shared between them."""
        if self.law.cell.whole:
            at = np.flatnonzero(feature.x == 0)
            nil = feature._replace(x=feature.x[at], design=feature.design.at(at))
            from_law = (1 - old) * np.exp(self._scores(nil, law, slopes).T)
            on_zeros = own[:, at] * np.nan_to_num(old / (old + from_law))
            own = own.copy()
            own[:, at] -= on_zeros
        count = on_zeros.sum(axis=1, keepdims=True) + self.pseudocount
        return ratio(count, count + own.sum(axis=1, keepdims=True) + self.pseudocount, old), own

    def _regressed(
        self, feature: Feature, values: WeightedValues, law: Law, slopes: Floats
    ) -> tuple[Law, Floats]:
        """A Newton step on each state's intercept and slopes, as for a generalised linear model."""
        design = feature.design

        def moved(step: Floats) -> tuple[Law, Floats]:
            new = self._within_limits(law.shifted(step[:, :1]), law)
            return new, slopes + design.slopes_of(step)

        def objective(law: Law, slopes: Floats) -> Floats:
            fits = values.log_likelihood(self._scores(feature, law, slopes))
            return fits[:, 0] - design.penalty(slopes, self.ridge)

        first, second = law.shifted(slopes @ design.values).derivatives(values.x)
        gradient = (values.weights * first) @ design.matrix.T
        gradient -= self.ridge * design.coefficients_of(slopes)
        curvature = weighted_grams(values.weights * second, design.matrix)
        step = newton_step(gradient, curvature, self.ridge * (np.arange(len(design.matrix)) > 0))
        return moved(safe_step(lambda step: objective(*moved(step)), step, objective(law, slopes)))

    def document(self, scorer: LawScorer) -> dict[str, Any]:
        slopes = scorer.slopes if scorer.slopes.size else None
        fields = vars(scorer.law) | {"zero_probabilities": scorer.zeros, "slopes": slopes}
        given = {name: field for name, field in fields.items() if field is not None}
        return {"features": scorer.features} | given

    def levels(self, gamma: Responsibilities) -> Floats:
        if not (self.law.heavy_tailed and len(self.features[0].x)):
            return gamma.means(self.data[:, 0])
        values = self._values(0, self.features[0].weights(gamma)[0], np.empty(0))
        return np.where(values.totals > 0, values.quantile(0.5), np.inf)[:, 0]

    def log_prior(self, scorer: LawScorer) -> Floats | float:
        prior = -self.design.penalty(scorer.slopes, self.ridge)
        if scorer.zeros is None:
            return prior
        return prior + log_dirichlet(np.hstack([scorer.zeros, 1 - scorer.zeros]), self.pseudocount)

    def collapsed(self, gamma: Responsibilities, scorer: LawScorer) -> Bools:
        if (spread := scorer.law.spread()) is None:
            return super().collapsed(gamma, scorer)
        starts = np.arange(gamma.n_states) % gamma.n_starts
        return collapsed(starts, gamma.totals(), *spread, self.floors)
