"""The duration step, against SciPy's laws and optimiser on a likelihood written out here."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from decoders.learning.durations import DurationLaw, DurationLikelihood

LENGTHS = np.arange(1, 8)
SHAPES = {
    "table": (special.softmax, np.zeros(7)),
    "poisson": (lambda x: stats.poisson.pmf(LENGTHS - 1, np.exp(x[0])), [1]),
    "negative_binomial": (
        lambda x: stats.nbinom.pmf(LENGTHS - 1, np.exp(x[0]), special.expit(x[1])),
        [1, 0],
    ),
    "gamma": (lambda x: stats.gamma.pdf(LENGTHS, np.exp(x[0]), scale=np.exp(x[1])), [1, 0]),
    "gaussian": (lambda x: stats.norm.pdf(LENGTHS, x[0], np.exp(x[1])), [3, 1]),
}


def log_likelihood(shape, counts, censoring):
    whole = shape / shape.sum()
    cut = whole[::-1].cumsum()[::-1]
    mean, start, end = cut.sum(), censoring in ("start", "both"), censoring in ("end", "both")
    first, last = cut / mean if start else whole, cut if end else whole
    only = cut[::-1].cumsum()[::-1] / mean if start and end else first if start else last
    return (counts * np.log([first, whole, only, last])).sum()


@pytest.mark.parametrize("censoring", ["none", "end", "start", "both"])
@pytest.mark.parametrize("law", SHAPES)
def test_the_truncated_censored_likelihood_is_maximised(law, censoring):
    counts = np.array(
        [
            [4, 3, 3, 2, 1, 0, 1],
            [9, 16, 18, 15, 11, 8, 6],
            [1, 0, 2, 0, 0, 0, 0],
            [5, 3, 1, 2, 1, 1, 0],
        ]
    )
    likelihood = DurationLikelihood(1.0 * counts[:, None], np.zeros((1, 7)), censoring)
    fitted = likelihood.maximized(DurationLaw.like(law, np.full((1, 7), 1 / 7)), 100)
    shape, guess = SHAPES[law]
    best = optimize.minimize(lambda x: -log_likelihood(shape(x), counts, censoring), guess)
    assert_allclose(
        log_likelihood(np.exp(fitted.table[0]), counts, censoring), -best.fun, atol=1e-6
    )
