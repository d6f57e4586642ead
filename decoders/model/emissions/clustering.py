"""k-means, for the first guesses of EM and of mixture components."""

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.model.emissions.estimation import Responsibilities, ratio

SAMPLE = 2000  # of the points, which is plenty to place the centres
TRIES = 4  # for each seed


def standardized(points: Floats) -> Floats:
    """Each feature with mean 0 and variance 1, and with 0 where it is missing."""
    seen = ~np.isnan(points)
    counts, filled = np.maximum(seen.sum(axis=0), 1), np.where(seen, points, 0.0)
    gaps = np.where(seen, filled - filled.sum(axis=0) / counts, 0.0)
    return ratio(gaps, np.sqrt((gaps**2).sum(axis=0) / counts), 0.0)


def clusters(points: Floats, count: int, rounds: int, random: np.random.Generator) -> Ints:
    """Each point's cluster, after greedy k-means++ seeding and some of Lloyd's rounds."""
    points = standardized(points)
    centres = np.empty((count, points.shape[1]))
    nearest = np.full(len(points), 1e200)
    for index in range(count):
        chances = (nearest + 1e-200) / (nearest + 1e-200).sum()
        tried = points[random.choice(len(points), TRIES if index else 1, p=chances)]
        trials = np.minimum(nearest[:, None], _distances(points, tried))
        best = trials.sum(axis=0).argmin()
        centres[index], nearest = tried[best], trials[:, best]
    labels: Ints = _distances(points, centres).argmin(axis=1)
    for _ in range(rounds):
        sizes, sums, _ = Responsibilities.of_labels(labels, count).moments(points)
        labels = _distances(points, centres := ratio(sums, sizes, centres)).argmin(axis=1)
    return labels


def clustering_operations(points: int, count: int, width: int) -> int:
    """The cost of `clusters`, with ten rounds."""
    return 30 * (10 + TRIES) * (points + 200) * count * (width + 4)


def _distances(points: Floats, centres: Floats) -> Floats:
    squares: Floats = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
    squares -= 2 * np.einsum("pn,cn->pc", points, centres)
    return squares.clip(0)
