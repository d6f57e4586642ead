"""k-means, for the first guesses of EM and of mixture components."""

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.stopping import may_stop
from decoders.model.emissions.estimation import Responsibilities, ratio

SAMPLE = 2000  # of the points, which is plenty to place the centres
TRIES = 4  # for each seed


def logarithms(points: Floats, sample: Ints) -> Floats:
    """Each feature on a logarithmic scale, which is linear only among its smallest values."""
    sizes = np.sort(np.where(np.abs(points[sample]) > 0, np.abs(points[sample]), np.inf), axis=0)
    small = sizes[np.isfinite(sizes).sum(axis=0) // 20, np.arange(sizes.shape[1])]
    scaled: Floats = np.arcsinh(points / np.where(small < np.inf, small, 1.0).clip(1e-200))
    return scaled


def ranks(points: Floats, sample: Ints) -> Floats:
    """Each value's place among those of the sample, to which no outlier is far."""
    known = np.sort(points[sample], axis=0).T
    places = [values.searchsorted(column) for values, column in zip(known, points.T, strict=True)]
    return np.where(np.isnan(points), np.nan, np.transpose(places))


def clusters(
    points: Floats, count: int, rounds: int, random: np.random.Generator, sample: Ints | None = None
) -> Ints:
    """Each point's cluster, after greedy k-means++ seeding and some of Lloyd's rounds.

    Only the points of the `sample`, if one is given, place the centres.
    """
    every = _standardized(points)
    points = every if sample is None else every[sample]
    centres = np.empty((count, points.shape[1]))
    nearest = np.full(len(points), 1e200)
    for index in range(count):
        may_stop()
        totals = (nearest + 1e-200).cumsum()
        tried = points[totals.searchsorted(totals[-1] * random.random(TRIES if index else 1))]
        trials = np.minimum(nearest, _distances(tried, points))
        best = trials.sum(axis=1).argmin()
        centres[index], nearest = tried[best], trials[best]
    labels = _nearest(points, centres)
    for _ in range(rounds):
        sizes, sums, _ = Responsibilities.of_labels(labels, count).moments(points)
        before, labels = labels, _nearest(points, centres := ratio(sums, sizes, centres))
        if np.array_equal(before, labels):
            break
    return labels if sample is None else _nearest(every, centres)


def clustering_operations(points: int, count: int, width: int) -> int:
    """The cost of `clusters`, with ten rounds."""
    return 30 * (10 + TRIES) * (points + 200) * count * (width + 4)


def _standardized(points: Floats) -> Floats:
    """Each feature with mean 0 and variance 1, and with 0 where it is missing."""
    seen = ~np.isnan(points)
    counts, filled = np.maximum(seen.sum(axis=0), 1), np.where(seen, points, 0.0)
    gaps = np.where(seen, filled - filled.sum(axis=0) / counts, 0.0)
    return ratio(gaps, np.sqrt((gaps**2).sum(axis=0) / counts), 0.0)


def _nearest(points: Floats, centres: Floats) -> Ints:
    may_stop()
    gains = np.einsum("cn,pn->cp", centres, points) - (centres**2).sum(axis=1, keepdims=True) / 2
    labels: Ints = gains.argmax(axis=0)
    return labels


def _distances(centres: Floats, points: Floats) -> Floats:
    """The squared distance from each centre to each point."""
    gaps = points - centres[:, None]
    squares: Floats = np.einsum("cpn,cpn->cp", gaps, gaps)
    return squares
