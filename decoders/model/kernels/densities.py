"""Log densities of the families whose features are independent, in one kernel.

The textbook's formulas subtract huge terms from each other where a count or a shape is large. These
follow Loader ("Fast and accurate computation of binomial probabilities", 2000) instead, with

    D(k, m) = k·ln(k/m) + m - k,    the deviance of a count k from its mean m, and
    h(k) = k·ln k - k - ln k!,      the Poisson log mass of k at the mean k.

Each density lists the `terms` that it needs of a state, and leaves out what is constant.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from decoders.model.kernels.tiles import Tiling, load_steps, shift_of, store_scores
from decoders.simd.elementary import ROUNDER, exp, log, polynomial
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Floats3,
    OutFloats1,
    OutFloats2,
    inline,
    kernel,
    shared,
)
from decoders.simd.lanes import (
    any_lane,
    gather,
    item,
    load,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    splat,
    store,
    where,
)
from decoders.simd.memory import first_aligned
from decoders.simd.vector import LANES, Vector

# The families from `POISSON` on take counts, and those from `LOGNORMAL` on need ln x.
COUNTING = "poisson", "multinomial", "negative_binomial"
FAMILIES = "bernoulli", "student_t", "von_mises", "lognormal", "gamma", "beta", *COUNTING
BERNOULLI, STUDENT_T, VON_MISES, LOGNORMAL, GAMMA, BETA = range(6)
POISSON, MULTINOMIAL, NEGATIVE_BINOMIAL = range(6, 9)

TABULATED = 64  # from here on, three terms of Stirling's series are exact in float64
LARGE = 1024  # up to this count, the plain formulas lose less than 1e-11
DEVIANCE_SERIES = tuple(2 / (2 * power + 3) for power in range(7, -1, -1))
SINE_SERIES = tuple((-1) ** power / math.factorial(2 * power + 1) for power in range(10, -1, -1))
LOG_FACTORIALS = np.array([math.lgamma(k + 1) for k in range(LARGE + 1)])
PEAKS = np.array([k * math.log(k or 1) - k - LOG_FACTORIALS[k] for k in range(TABULATED)])


class Densities(NamedTuple):
    """The laws of N features in Q states."""

    family: int
    terms: Floats3  # Q×N×(a constant, the probability z of a further zero, the family's own…)
    slopes: Floats2  # QN×C
    has_zeros: bool
    lookup: Floats2  # K×QN: the scores of the counts below K, if they have been tabulated


@shared
def _stirling(k: Vector, log_k: Vector) -> Vector:
    """h(k), for k from `TABULATED` on."""
    r = 1.0 / k
    return -0.5 * (log_k + math.log(math.tau)) - r * (
        1 / 12 - r * r * (1 / 360 - r * r * (1 / 1260))
    )


def log_peak(k: Floats1) -> Floats1:
    """h(k) for an array of positive numbers, for use in `terms`."""
    logs = np.log(k)
    plain: Floats1 = k * logs - k - scipy.special.gammaln(k + 1)
    return np.asarray(np.where(k < TABULATED, plain, _stirling(np.maximum(k, TABULATED), logs)))


@inline
def _table_index(count: Vector, size: int) -> Vector:
    """The count as an integer, or some other index of the table if it is too large or NaN."""
    return reinterpret(minimum(maximum(count, 0.0), size - 1) + ROUNDER) & 0xFFFF


@inline
def _log_peak(count: Vector, log_count: Vector) -> Vector:
    peak = gather(PEAKS, _table_index(count, TABULATED))
    if any_lane(count >= TABULATED):
        peak = where(count < TABULATED, peak, _stirling(count, log_count))
    return peak


@inline
def _log1p(u: Vector) -> Vector:
    """ln(1 + u) for u ≥ 0, corrected for the rounding of 1 + u."""
    w = u + 1.0
    return log(w) + where(u < 1.0, (u - (w - 1.0)) * (1.0 - u), 0.0)


@inline
def _deviance(k: Vector, excess: Vector, log_ratio: Vector) -> Vector:
    """D(k, m), given m - k and ln(k/m). Near a large mean it is a series in (k - m)/(k + m)."""
    deviance = where(k > 0.0, multiply_add(k, log_ratio, excess), excess)
    if any_lane(k > LARGE):
        v = excess / (-2.0 * k - excess)
        series = v * (k * v * v * polynomial(v * v, DEVIANCE_SERIES) - excess)
        deviance = where((k > LARGE) & (v * v < 0.01), series, deviance)
    return deviance


@inline
def _bernoulli(terms: Floats3, at: int, x: Vector, shift: Vector) -> Vector:
    """ln p or ln(1 - p), where the logit has moved. Terms: 0, ln p, ln(1 - p)."""
    logit = (shift + (item(terms, at + 1) - item(terms, at + 2))) * (2.0 * x - 1.0)
    return minimum(logit, 0.0) - _log1p(exp(minimum(logit, 0.0 - logit)))


@inline
def _student_t(terms: Floats3, at: int, x: Vector, shift: Vector) -> Vector:
    """-(ν + 1)/2·ln(1 + (x - μ)²/νσ²). Terms: μ, 1/(σ·√ν), -(ν + 1)/2."""
    z = (x - item(terms, at) - shift) * item(terms, at + 1)
    return item(terms, at + 2) * _log1p(z * z)


@inline
def _von_mises(terms: Floats3, at: int, x: Vector) -> Vector:
    """κ·(cos(x - μ) - 1) = -2κ·sin²((x - μ)/2). Terms: μ, -2κ."""
    half = 0.5 * (x - item(terms, at))
    half = multiply_add(multiply_add(half, 1 / math.pi, ROUNDER) - ROUNDER, -math.pi, half)
    sine = half * polynomial(half * half, SINE_SERIES)
    return item(terms, at + 1) * sine * sine


@inline
def _lognormal(terms: Floats3, at: int, log_x: Vector, shift: Vector) -> Vector:
    """-(ln x - μ)²/2σ² - ln x. Terms: μ, -1/2σ²."""
    gap = log_x - item(terms, at) - shift
    return gap * item(terms, at + 1) * gap - log_x


@inline
def _gamma(terms: Floats3, at: int, x: Vector, log_x: Vector, shift: Vector, by: Vector) -> Vector:
    """-D(k, x/θ) - ln x, where `by` is exp(-shift). Terms: k, 1/θ, ln kθ."""
    shape = splat(item(terms, at))
    excess = x * item(terms, at + 1) * by - shape
    return 0.0 - _deviance(shape, excess, item(terms, at + 2) + shift - log_x) - log_x


@inline
def _beta(terms: Floats3, at: int, x: Vector, log_x: Vector, log_rest: Vector) -> Vector:
    """-D(α, nx) - D(β, n(1 - x)) - ln x(1 - x), with n = α + β. Terms: α, β, ln α/n, ln β/n."""
    alpha, beta = splat(item(terms, at)), splat(item(terms, at + 1))
    excess = beta * x - alpha * (1.0 - x)
    deviance = _deviance(alpha, excess, item(terms, at + 2) - log_x)
    deviance += _deviance(beta, 0.0 - excess, item(terms, at + 3) - log_rest)
    return 0.0 - deviance - log_x - log_rest


@inline
def _poisson(
    terms: Floats3, at: int, x: Vector, log_x: Vector, shift: Vector, by: Vector
) -> Vector:
    """-D(x, λ), where `by` is exp(shift). Terms: ln λ, two for `_affine`, λ."""
    excess = multiply_add(item(terms, at + 3), by, 0.0 - x)
    return 0.0 - _deviance(x, excess, log_x - item(terms, at) - shift)


@inline
def _negative_binomial(
    terms: Floats3, at: int, x: Vector, log_x: Vector, shift: Vector, by: Vector
) -> Vector:
    """-D(x, sm) - D(r, sr) - h(n) - ln n, with n = x + r and s = n/(m + r).

    Terms: m, ln m, r, and h(n) + ln n for each x below `TABULATED`.
    """
    mean, r = item(terms, at) * by, splat(item(terms, at + 2))
    inverse = 1.0 / (mean + r)
    # This comes first, to be done while the division is under way.
    rest = gather(terms, _table_index(x, TABULATED) + (at + 3))
    if any_lane(x >= TABULATED):
        log_n = log(x + r)
        rest = where(x < TABULATED, rest, _stirling(x + r, log_n) + log_n)
    excess, log_scale = (mean - x) * inverse * r, log((x + r) * inverse)
    deviance = _deviance(x, excess, log_x - item(terms, at + 1) - shift - log_scale)
    deviance += _deviance(r, 0.0 - excess, 0.0 - log_scale)
    return 0.0 - deviance - rest


@inline
def _add(tile: OutFloats1, at: int, seen: Vector, score: Vector) -> None:
    before = load(tile, at)
    store(tile, at, where(seen, before + score, before))


@inline
def _affine(laws: Densities, total: Vector, tile: OutFloats1, scores: int) -> bool:
    """Adds the switches and small counts: a·x + b - ln x!, or c where x is 0. Terms: a, b, c.

    Returns whether there are large counts too, which it leaves out.
    """
    (states, width, size), terms = laws.terms.shape, laws.terms
    common, most = splat(0.0), total
    for n in range(width if laws.family != BERNOULLI else 0):
        x = load(tile, n * LANES)
        common -= where(x <= LARGE, gather(LOG_FACTORIALS, _table_index(x, LARGE + 1)), 0.0)
        most = maximum(x, most)
    if laws.family == MULTINOMIAL:
        common += gather(LOG_FACTORIALS, _table_index(total, LARGE + 1))
    for state in range(states):
        score = common
        for n in range(width):
            x, at = load(tile, n * LANES), (state * width + n) * size + 2
            term = multiply_add(x, item(terms, at), item(terms, at + 1))
            score = where(x <= LARGE, score + where(x > 0.0, term, item(terms, at + 2)), score)
        _add(tile, scores + state * LANES, total <= LARGE, score)
    return bool(any_lane(most > LARGE))


@kernel
def density_scores(tiling: Tiling, laws: Densities, cells: OutFloats1, out: OutFloats2) -> None:
    """b[t][j] = Σₙ ln(z·[x = 0] + (1 - z)·f(x)), over the features n that are not NaN.

    Switches and small counts go to `_affine` or the `lookup`, and all else to its own formula. A
    large multinomial draw is scored as Poisson counts with the means total·p, given their total.
    `cells` is a `workspace` of N + C + Q vectors.
    """
    family, terms, slopes, has_zeros, lookup = laws
    (states, width, size), shifted = terms.shape, slopes.shape[1] > 0
    tile, scores = cells[first_aligned(cells) :], (width + slopes.shape[1]) * LANES
    affine = family in (BERNOULLI, POISSON, MULTINOMIAL) and not (shifted or has_zeros)
    for number in range(tiling.tiles):
        load_steps(tiling, number, width, tile)
        total, shift, by, start = splat(0.0), splat(0.0), splat(1.0), splat(0.0)
        if family == MULTINOMIAL:
            for n in range(width):
                total += load(tile, n * LANES)
            if any_lane(total > LARGE):
                by, shift = total, log(maximum(total, 1.0))
                start = where(total > LARGE, 0.0 - _log_peak(total, shift), 0.0)
        for state in range(states):
            store(tile, scores + state * LANES, start)
        for n in range(width if not affine or _affine(laws, total, tile, scores) else 0):
            x = load(tile, n * LANES)
            seen = (total if family == MULTINOMIAL else x) > LARGE if affine else x == x
            if len(lookup) and not any_lane(x >= len(lookup)):
                row = _table_index(x, len(lookup)) * (states * width) + n
                for state in range(states):
                    _add(tile, scores + state * LANES, seen, gather(lookup, row + state * width))
                continue
            log_x = log(x) if family >= LOGNORMAL else x
            log_rest = log(1.0 - x) if family == BETA else x
            peak = _log_peak(x, log_x) if family >= POISSON else splat(0.0)
            for state in range(states):
                law = state * width + n
                at = law * size + 2
                if shifted:
                    shift = shift_of(slopes, law, tile, width * LANES)
                    if family >= GAMMA:
                        by = exp(0.0 - shift if family == GAMMA else shift)
                if family == POISSON:
                    score = _poisson(terms, at, x, log_x, shift, by)
                elif family == BERNOULLI:
                    score = _bernoulli(terms, at, x, shift)
                elif family == STUDENT_T:
                    score = _student_t(terms, at, x, shift)
                elif family == VON_MISES:
                    score = _von_mises(terms, at, x)
                elif family == LOGNORMAL:
                    score = _lognormal(terms, at, log_x, shift)
                elif family == GAMMA:
                    score = _gamma(terms, at, x, log_x, shift, by)
                elif family == BETA:
                    score = _beta(terms, at, x, log_x, log_rest)
                elif family == MULTINOMIAL:  # its last term makes up for a sum of p other than 1
                    score = _poisson(terms, at, x, log_x, shift, by) + total * item(terms, at + 4)
                else:
                    score = _negative_binomial(terms, at, x, log_x, shift, by)
                score += peak + item(terms, at - 2)
                if has_zeros and any_lane(x == 0.0):
                    z = item(terms, at - 1)
                    if family < POISSON or z > 0:
                        mass = exp(score) + z if family >= POISSON else splat(z)
                        score = where(x == 0.0, log(mass), score)
                # The maximum turns the NaN of an overflow into minus infinity.
                _add(tile, scores + state * LANES, seen, maximum(score, -math.inf))
        store_scores(tiling, number, states, tile, scores, out)
