"""The means and spreads of normal components, from weighted steps that may have gaps."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from decoders.common.arrays import POSITIVE, Bools, Floats, Ints
from decoders.common.stopping import may_stop
from decoders.model.emissions.collapse import ROUNDING, collapsed
from decoders.model.emissions.estimation import (
    FitContext,
    Free,
    Responsibilities,
    RowEstimator,
    ratio,
)
from decoders.model.emissions.normal import NormalScorer
from decoders.model.observations.rows import Cell

UNEXPLAINED = 1e-8  # the least share of a variance that a law's other features leave unexplained
DEFINITE = 1e-12  # an eigenvalue below this share of the largest is mostly rounding
FAR_MOVE = 1e3  # standard deviations: a mean that moves so far costs its variance six digits
PASSES = 8  # each gives a mean 16 more digits, and that of a start may be 1e100
CHUNK_CELLS = 2**19

Moments: TypeAlias = tuple[Floats, Floats, Floats]  # each law's weights, means and spreads


class NormalEstimator(RowEstimator):
    """Here components are numbered through all states: means are QK×N, spreads QK×N or QK×N×N."""

    cell = Cell(
        "a number from -1e45 to 1e45 (so that a model can hold its square) or null", -1e45, 1e45
    )

    def __init__(self, context: FitContext, components: int = 1) -> None:
        super().__init__(context)
        start, width = context.start, self.data.shape[1]
        self.full = start.full if start else context.options.covariance == "full"
        context.keep("covariance", "full" if self.full else "diagonal")
        laws = context.states.size * components
        context.reserve(laws * (width + 16) * (width if self.full else 1))
        self.tied, self.scatter = context.options.tied, Scatter(self.data)
        gappy = self.full and len(self.scatter.partial)
        self.exact = not gappy
        # Each matrix is decomposed, and solved again for each step that has gaps.
        context.admit_work(self.full * laws * width**3 * (200 + 10 * gappy))
        self.least = self.floors
        if context.labels is not None and not self.tied:
            labels = Responsibilities.of_labels(context.labels, context.states.size)
            self.least = self._least_with(labels).repeat(components, axis=0)

    def _least_with(self, labels: Responsibilities) -> Floats:
        """Q×N floors. A state that is seen only once gets the variance within all states."""
        counts, _, variances = labels.normals(self.data)
        within = ratio((counts * variances).sum(axis=0), counts.sum(axis=0), 0.0)
        return np.where(counts > 1, 0.0, within).clip(self.floors, POSITIVE.high)

    def _least_at(self, means: Floats) -> Floats:
        """The floor of each law, which is never below what rounding makes of a constant."""
        return np.maximum(self.least, (ROUNDING * means) ** 2)

    def guess(
        self, gamma: Responsibilities, data: Floats, laws: slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """Means and spreads of these `laws` with no correlation, for want of earlier ones."""
        _, means, variances = gamma.normals(data, *self.overall)
        least = self.least[laws] if self.least.ndim > 1 else self.least
        variances = variances.clip(np.maximum(least, (ROUNDING * means) ** 2), POSITIVE.high)
        return means, variances[:, :, None] * np.eye(data.shape[1]) if self.full else variances

    def improve(
        self, gamma: Responsibilities, means: Floats, spreads: Floats
    ) -> tuple[Floats, Floats]:
        """The step of EM."""
        moments = self.scatter.moments if self.full else self._diagonal_moments
        counts, means, new = recentred(partial(moments, gamma, spreads), means)
        return means, self.constrained(gamma, counts, means, new, spreads)

    def _diagonal_moments(self, gamma: Responsibilities, old: Floats, means: Floats) -> Moments:
        counts, sums, squares = gamma.moments(self.data, means)
        shifts = ratio(sums, counts, 0.0)
        return counts, means + shifts, ratio(squares, counts, old) - shifts**2

    def constrained(
        self, gamma: Responsibilities, counts: Floats, means: Floats, new: Floats, old: Floats
    ) -> Floats:
        """The likeliest spreads that keep to the floors and, if they are tied, are all one."""
        if self.tied:
            counts = counts[:, :, None] if self.full else counts
            new = ratio(gamma.pooled(counts * new), gamma.pooled(counts), old)
        if self.full:
            new = self._floored(means, (new + new.mT) / 2, old)
        else:
            least = np.minimum(self._least_at(means), old)
            new = np.minimum(np.maximum(new, least), POSITIVE.high)
        return new[np.arange(len(new)) % gamma.n_starts] if self.tied else new

    def _floored(self, means: Floats, matrices: Floats, old: Floats) -> Floats:
        """The likeliest matrices with no variance below the floor in any direction."""
        floors = np.maximum(self._least_at(means), UNEXPLAINED * matrices.diagonal(0, 1, 2))
        units = _units(floors)
        values, vectors = np.linalg.eigh(matrices / units)
        if values.min() >= 1:
            return matrices
        least = _least_eigenvalues(old / units).clip(DEFINITE * values[:, -1:], 1.0)
        raised = (vectors * np.maximum(values, least)[:, None, :]) @ vectors.mT
        too_low = values[:, :1] < least
        return np.where(too_low[:, :, None], (raised + raised.mT) / 2 * units, matrices)

    def free(self, scorer: NormalScorer) -> list[Free]:
        fields = super().free(scorer)
        for (name, *_), _, numbers, _ in fields:
            if name == "covariances":
                numbers[:] = np.minimum(numbers, numbers.mT)
            if name in ("variances", "covariances") and self.tied:
                numbers[:] = numbers[0]
        return fields

    def collapsed(self, gamma: Responsibilities, scorer: NormalScorer) -> Bools:
        """The states with a collapsed component."""
        states, components, width = scorer.means.shape
        means = scorer.means.reshape(-1, width)
        variances = scorer.spreads.diagonal(0, 2, 3) if self.full else scorer.spreads
        starts = np.arange(len(means)) // components % gamma.n_starts
        steps = (gamma.totals()[:, None] * scorer.weights).ravel()
        found = collapsed(starts, steps, means, variances.reshape(-1, width), self._least_at(means))
        return np.asarray(found.reshape(states, components).any(axis=1))

    def fields(self, means: Floats, spreads: Floats) -> dict[str, Any]:
        name = "covariances" if self.full else "variances"
        return {"features": self.rows.axis.names, "means": means, name: spreads}


def _units(variances: Floats) -> Floats:
    """…×N×N: what divides covariances with these …×N variances into correlations."""
    return np.sqrt(variances[..., :, None] * variances[..., None, :])


def _least_eigenvalues(matrices: Floats) -> Floats:
    """L×1. They come from the inverses, so that a huge variance does not swallow a small one."""
    units = _units(matrices.diagonal(0, 1, 2))
    least: Floats = 1 / np.linalg.eigvalsh(np.linalg.inv(matrices / units) / units)[:, -1:]
    return least


def recentred(moments_around: Callable[[Floats], Moments], centres: Floats) -> Moments:
    """Moments in which no digits cancel. Sums are taken around the old means, and again around
    the new ones where those lie far away, as when a state gives up a fill value.
    """
    for _ in range(PASSES):
        counts, means, spreads = moments_around(centres)
        variances = spreads if spreads.ndim == 2 else spreads.diagonal(0, 1, 2)
        if not np.count_nonzero((means - centres) ** 2 > FAR_MOVE**2 * np.abs(variances)):
            break
        centres = means
    return counts, means, spreads


class Scatter:
    """Weighted means and covariance matrices of T×N data, in which steps may lack features."""

    def __init__(self, data: Floats) -> None:
        self.data = np.ascontiguousarray(data)

    @cached_property
    def partial(self) -> Ints:
        """The steps that have some features but not all."""
        gaps = np.isnan(self.data)
        return np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1))

    @cached_property
    def _complete(self) -> Floats:
        if not len(self.partial):
            return self.data
        data = self.data.copy()
        data[self.partial] = np.nan
        return data

    @cached_property
    def _chunks(self) -> list[tuple[Ints, Any, Ints]]:
        """Chunks of the partial steps, with their patterns of what is seen, and each one's."""
        steps, chunks = self.partial, []
        steps = steps[np.lexsort(np.isnan(self.data[steps]).T)]
        size = CHUNK_CELLS // self.data.shape[1] ** 2 + 1
        for first in range(0, len(steps), size):
            seen = ~np.isnan(self.data[chunk := steps[first : first + size]])
            fresh = np.append(True, (seen[1:] != seen[:-1]).any(axis=1))
            chunks.append((chunk, seen[fresh], fresh.cumsum() - 1))
        return chunks

    def moments(self, gamma: Responsibilities, old: Floats, means: Floats) -> Moments:
        """Each law's weight, mean and covariance. Gaps are filled in as the old law expects."""
        counts, sums, squares = gamma.moments(self._complete, means, full=True)
        for steps, seen, pattern in self._chunks:
            may_stop()
            for law in range(len(means)):
                if (weights := gamma.of(law, steps)).any():
                    centred = self.data[steps] - means[law]
                    gaps, unexplained = _filled(centred, seen, pattern, old[law])
                    counts[law] += weights.sum()
                    sums[law] += np.einsum("t,tn->n", weights, gaps)
                    squares[law] += np.einsum("ti,tj->ij", weights[:, None] * gaps, gaps)
                    by_pattern = np.bincount(pattern, weights)
                    squares[law] += np.einsum("p,pij->ij", by_pattern, unexplained)
        shifts = ratio(sums, counts, 0.0)
        new = ratio(squares, counts[:, :, None], old) - shifts[:, :, None] * shifts[:, None, :]
        return counts, means + shifts, new


def _filled(gaps: Floats, seen: Any, pattern: Ints, covariance: Floats) -> tuple[Floats, Floats]:
    """x - μ with its missing parts expected from the rest; and each pattern's covariance left."""
    units = _units(covariance.diagonal())  # in which a huge variance does not swallow the others
    correlations, deviations = covariance / units, np.sqrt(units.diagonal())
    known = np.where(seen[:, :, None] & seen[:, None, :], correlations, np.eye(len(covariance)))
    regressions = np.linalg.solve(known, seen[:, :, None] * correlations)
    expected = np.einsum("ti,tij->tj", np.nan_to_num(gaps) / deviations, regressions[pattern])
    left = (correlations - correlations @ regressions) * ~(seen[:, :, None] | seen[:, None, :])
    return np.where(np.isnan(gaps), expected * deviations, gaps), left * units
