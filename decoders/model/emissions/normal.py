"""What the two Gaussian families share: reading, scoring and drawing from normal components."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from decoders.common.arrays import FINITE, POSITIVE, Floats, Ints, log
from decoders.model.emissions.base import TileScorer, draw, mixed
from decoders.model.emissions.levels import levelled_sum
from decoders.model.kernels.normal import (
    DIAGONAL,
    FACTORED,
    ROWS,
    WHITENED,
    Normals,
    normal_scores,
    tile_vectors,
)
from decoders.model.kernels.tiles import Tiling, workspace
from decoders.model.observations.rows import Cell, Rows
from decoders.model.tables.axes import Axis, keys_to
from decoders.model.tables.distributions import normalized
from decoders.model.tables.reader import Reader
from decoders.simd.vector import LANES

MEASUREMENT = Cell("a number from -1e100 to 1e100, or null")
ASYMMETRY = 1e-6  # in a correlation, which rounding to float32 explains
FACTORED_CELLS = 2**11  # of the covariances that are factored for one pass over steps with gaps
SINGULAR = 1e-13  # the least share of a feature's variance that the others leave unexplained


def read_normals(
    emission: Any, leading: Sequence[Axis], reader: Reader
) -> tuple[Rows, Floats, Floats]:
    """The observations' reader, and the `means` and the `variances` or `covariances`."""
    if (emission.variances is None) == (emission.covariances is None):
        raise reader.place.refuse("Give either 'variances' or 'covariances'.")
    tables = [emission.means, emission.variances, emission.covariances]
    features = reader.axis("feature", emission.features, tables, len(leading), optional=True)
    axes, rows = [*leading, features], Rows(features, MEASUREMENT)
    cells = math.prod(axis.size for axis in axes)
    means = reader.table("means", emission.means, axes, FINITE)
    if emission.covariances is None:
        reader.reserve(3 * cells)
        return rows, means, reader.table("variances", emission.variances, axes, POSITIVE)
    reader.reserve((4 * cells + LANES * features.size) * (features.size + ROWS))
    matrices = reader.table("covariances", emission.covariances, [*axes, features], FINITE)
    if _fault(matrices):
        index = next(index for index in np.ndindex(means.shape[:-1]) if _fault(matrices[index]))
        name = ", ".join(axis.label(i) for axis, i in zip(leading, index, strict=True))
        place = reader.place.at("covariances", *keys_to(emission.covariances, leading, index))
        raise place.refuse(f"The covariance matrix of {name} {_fault(matrices[index])}.")
    return rows, means, (matrices + matrices.swapaxes(-1, -2)) / 2


def _fault(matrices: Floats) -> str | None:
    variances = np.diagonal(matrices, axis1=-2, axis2=-1)
    if not POSITIVE.holds(variances):
        return "needs variances of 1e-100 or more on its diagonal"
    correlations = matrices / np.sqrt(variances[..., None] * variances[..., None, :])
    mirrored = correlations.swapaxes(-1, -2)
    if np.abs(correlations - mirrored).max() > ASYMMETRY:
        return "is not symmetric"
    try:
        np.linalg.cholesky((correlations + mirrored) / 2 - SINGULAR * np.eye(matrices.shape[-1]))
    except np.linalg.LinAlgError:
        return "is not positive definite; drop a redundant feature, or add a little to the diagonal"
    return None


class NormalScorer(TileScorer):
    """A mixture of K normal laws for each state.

    `weights` are Q×K, `means` Q×K×N, and `spreads` Q×K×N variances or Q×K×N×N covariances.
    """

    def __init__(
        self,
        rows: Rows,
        weights: Floats,
        means: Floats,
        spreads: Floats,
        slopes: Floats | None = None,
    ) -> None:
        """`slopes` are Q×N×C, for laws of one component."""
        super().__init__(rows)
        self.weights, self.means, self.spreads = weights, means, spreads
        self.full, width = spreads.ndim == 4, rows.axis.size
        self.n_states, self.components = weights.shape
        self.slopes = np.empty((len(weights), width, 0)) if slopes is None else slopes
        moves = np.ascontiguousarray(self.slopes).reshape(len(weights) * width, -1)
        log_weights = log(weights) if weights.shape[1] > 1 else np.zeros(weights.shape)
        head = log_weights, means.reshape(-1, width), moves
        if self.full:
            matrices = spreads.reshape(-1, width, width)
            self.roots = np.asarray(np.linalg.cholesky(matrices), np.float64)
            self.laws = Normals(*head, _whitening(self.roots), WHITENED)
        else:
            variances = spreads.reshape(-1, width)
            terms = np.empty((*variances.shape, 2))
            terms[:, :, 0], terms[:, :, 1] = 1 / variances, np.log(math.tau * variances)
            self.laws = Normals(*head, terms, DIAGONAL)
        self.vectors = tile_vectors(self.laws)
        each = 2 + moves.shape[1] + self.full * width**2 // 12
        self.operations = weights.shape[1] * (12 + width * each)

    def score_into(self, tiling: Tiling, out: Floats) -> None:
        if normal_scores(tiling, self.laws, workspace(self.vectors), out) and self.full:
            self._score_gaps(tiling, out)

    def _score_gaps(self, tiling: Tiling, out: Floats) -> None:
        """Score again the steps that have some features but not all, equal gaps side by side."""
        values, covariates, width = tiling.values, tiling.covariates, self.rows.axis.size
        if tiling.tiled:
            values, out = (a.reshape(tiling.tiles, -1, LANES).swapaxes(1, 2) for a in (values, out))
        gaps = np.isnan(values).reshape(-1, width)
        missing = gaps @ np.ones(width)
        steps = ((missing > 0) & (missing < width)).nonzero()[0]
        steps = steps[np.lexsort(gaps.take(steps, axis=0).T)]
        places: Any = np.unravel_index(steps, values.shape[:-1])
        covariates = covariates.take(steps, axis=1) if len(covariates) else covariates
        partial = Tiling.of(np.ascontiguousarray(values[places]), covariates)
        for states, laws in self._factored:
            scores = np.empty((len(steps), len(laws.log_weights)))
            normal_scores(partial, laws, np.zeros_like(workspace(tile_vectors(laws))), scores)
            out[*places, states] = scores

    @cached_property
    def _factored(self) -> list[tuple[slice, Normals]]:
        """The states in groups so small that the factors of their covariances stay in the cache."""
        groups, log_weights = [], self.laws.log_weights
        span = max(FACTORED_CELLS // self.spreads[0].size, 1)
        for first in range(0, self.n_states, span):
            states = slice(first, first + span)
            tables = self.means[states], self.slopes[states], self.spreads[states]
            means, slopes, spreads = (np.ascontiguousarray(np.concatenate(t)) for t in tables)
            groups.append((states, Normals(log_weights[states], means, slopes, spreads, FACTORED)))
        return groups

    def summands(self, data: Floats) -> Iterator[Floats]:
        """What all components share of each group of correlated features, and then the rest."""
        groups = np.arange(data.shape[1])
        if self.full:
            groups = scipy.sparse.csgraph.connected_components(self.spreads.any(axis=(0, 1)))[1]
        features = (np.flatnonzero(groups == group) for group in range(groups.max() + 1))
        scores, levels = levelled_sum(self._marginal_scores(data, some) for some in features)
        by_component = scores.reshape(-1, *self.weights.shape) + self.laws.log_weights
        yield levels[:, None]
        yield np.logaddexp.reduce(by_component, axis=2)

    def _marginal_scores(self, data: Floats, features: Ints) -> Floats:
        """T×QK: the log density of these features alone in each component."""
        count = self.weights.size
        spreads = self.spreads.take(features, axis=2)
        spreads = spreads.take(features, axis=3) if self.full else spreads
        marginal = NormalScorer(
            Rows(Axis("feature", len(features)), MEASUREMENT),
            np.ones((count, 1)),
            self.laws.means.take(features, axis=1)[:, None],
            spreads.reshape(count, 1, *spreads.shape[2:]),
            self.slopes[:, features].repeat(self.components, axis=0),
        )
        return marginal.given(self.covariates).table_of(data.take(features, axis=1))

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        laws = path * self.weights.shape[1] + draw(self.weights, path, random)
        noise = random.standard_normal((len(path), self.rows.axis.size))
        means = self.laws.means[laws] + self.shifts(path)
        if not self.full:
            return means + noise * np.sqrt(self.spreads.reshape(self.laws.means.shape)[laws])
        order = laws.argsort(kind="stable")
        drawn, starts = np.unique(laws[order], return_index=True)
        for law, steps in zip(drawn, np.split(order, starts[1:]), strict=False):
            noise[steps] = noise[steps] @ self.roots[law].T
        return means + noise

    def _by_component(self, weights: Floats) -> Floats:
        """The T×QK probabilities of the components, from the T×Q of the states."""
        shares = weights[:, :, None] * normalized(self.weights)
        return shares.reshape(len(weights), self.weights.size)

    def predict(self, data: Floats, weights: Floats) -> Floats:
        return mixed(self._by_component(weights), self.laws.means + self.shifts())

    def tail(self, data: Floats, weights: Floats, upper: bool) -> Floats:
        variances = self.spreads.diagonal(0, 2, 3) if self.full else self.spreads
        deviations = np.sqrt(variances).reshape(self.laws.means.shape)
        z = (data[:, None] - self.laws.means - self.shifts()) / deviations
        return mixed(self._by_component(weights), scipy.special.ndtr(-z if upper else z))


def _whitening(roots: Floats) -> Floats:
    """The inverses W of the Cholesky factors and ln|2πΣ|, as the kernel's `WHITENED` reads them."""
    count, width, _ = roots.shape
    scales = np.diagonal(roots, axis1=1, axis2=2)
    table = np.zeros((count, width + 1, -(-width // ROWS) * ROWS))
    # With rows of one scale, features in very different units cost the inverse no digits.
    inverses = np.tril(np.linalg.inv(roots / scales[:, :, None])) / scales[:, None, :]
    table[:, :width, :width] = inverses.swapaxes(1, 2)
    table[:, -1, -1] = log(math.tau * scales**2).sum(axis=1)
    return table
