"""A continuous law that shrinks onto one value has a likelihood without bound.

A floor under its variance bounds it, and `collapsed` tells where a fit still rests on that floor.
"""

import math

import numpy as np

from decoders.common.arrays import POSITIVE, Bools, Floats, Ints

ROUNDING = 1e-12  # values that differ by less than this share of their size count as one
NARROWER = 50.0  # a collapsed law's variance is less than a neighbour's by this factor
FEWEST_STEPS = 3.5  # fewer steps than this may lie close together by chance
FAR = 3.0  # standard deviations, beyond which a law gives a value next to no density


def variance_floors(data: Floats, n_states: int) -> Floats:
    """The least variance for each column of T×N data: δ²/2π, where δ is its resolution.

    δ is the least gap between two values of the column, and so 1 for whole numbers and flags. At
    this variance a normal density times δ is at most 1, as the probability of a value must be.
    """
    ordered = data.T.copy()
    ordered.sort()
    gaps = ordered[:, 1:] - ordered[:, :-1]
    distinct = gaps > ROUNDING * np.abs(ordered[:, 1:])
    resolutions = np.where(distinct, gaps, np.inf).min(axis=1, initial=np.inf)
    if len(ordered) == 1 and np.count_nonzero(distinct) < n_states:
        resolutions = np.minimum(resolutions, 1.0)  # these gaps lie between states, not within
    floors: Floats = np.where(resolutions < np.inf, resolutions, 1.0) ** 2 / math.tau
    return floors.clip(2 * POSITIVE.low, POSITIVE.high)


def regression_floors(data: Floats, n_states: int) -> Floats:
    """The same where covariates move the mean, so that a trend may hold all values far apart.

    The resolution then shows in how little the gaps between the values differ.
    """
    gaps = np.sort(np.diff(np.sort(data.T, axis=1), axis=1), axis=1)
    changes, sizes = np.diff(gaps, axis=1), np.fmax.reduce(np.abs(data), axis=0)
    least = np.where(changes > ROUNDING * sizes[:, None], changes, np.inf).min(1, initial=np.inf)
    floors: Floats = np.minimum(variance_floors(data, n_states), least**2 / math.tau)
    return floors.clip(2 * POSITIVE.low)


def collapsed(
    starts: Ints, steps: Floats, means: Floats, variances: Floats, floors: Floats
) -> Bools:
    """Which of L laws have collapsed. Each has its start and its weight in steps; the rest are L×N.

    Such a law lies on its floor, or on a handful of steps, inside a far wider law of the same start
    that explains its values too. One that lies apart from all others is a constant state.
    """
    pinned = (variances <= 1.01 * floors) | (steps < FEWEST_STEPS)[:, None]
    found, used = np.zeros(len(steps), bool), steps > 0.5
    for law in (pinned.any(axis=1) & used).nonzero()[0]:
        wider = (pinned[law] & (variances > NARROWER * variances[law])).any(axis=1)
        distances = ((means - means[law]) ** 2 / variances).sum(axis=1)
        # A law with more steps reaches further into its tails.
        reach = FAR**2 + means.shape[1] - 1 + 2 * np.log(np.maximum(steps / steps[law], 1.0))
        found[law] = (wider & (distances < reach) & used & (starts == starts[law])).any()
    return found
