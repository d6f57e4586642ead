"""Random hmmlearn models, one for each law of emission."""

from typing import Any

import numpy as np

from benchmarks.models import SYMBOLS, drawn, random_hmm
from decoders import Model
from decoders.importers import from_hmmlearn

COMPONENTS = 4
TWISTS = ("overlapping states", "missing steps", "outliers", "left to right", "nearly equal states")


def random_estimator(
    random: np.random.Generator, law: str, states: int, width: int, **options: Any
) -> Any:
    """The states overlap about as much whatever the width, so that none is ever certain."""
    from hmmlearn import hmm

    chain, shape = random_hmm(random, states, stay=0.5), (states, width)
    apart = 2 / np.sqrt(width)
    match law:
        case "categorical":
            estimator = hmm.CategoricalHMM(states, n_features=SYMBOLS, **options)
            estimator.emissionprob_ = chain.probabilities
        case "Poisson":
            estimator = hmm.PoissonHMM(states, **options)
            estimator.lambdas_ = 10 * np.exp(random.normal(0, apart / 3, shape))
        case "mixture":
            estimator = hmm.GMMHMM(states, COMPONENTS, covariance_type="diag", **options)
            estimator.weights_ = random.dirichlet(np.full(COMPONENTS, 5), states)
            estimator.means_ = random.normal(0, apart, (states, COMPONENTS, width))
            estimator.covars_ = random.uniform(0.8, 1.2, (states, COMPONENTS, width))
        case _:
            full = law == "full Gaussian"
            estimator = hmm.GaussianHMM(states, "full" if full else "diag", **options)
            estimator.means_ = random.normal(0, apart, shape)
            shared = random.normal(0, apart / 4, (states, width, 1))
            variances = random.uniform(0.8, 1.2, shape)
            covariances = shared * shared.mT + variances[:, None] * np.eye(width)
            estimator.covars_ = covariances if full else variances
    estimator.startprob_, estimator.transmat_ = chain.initial, chain.transitions
    estimator.n_features = SYMBOLS if law == "categorical" else width
    return estimator


def long_job(
    random: np.random.Generator, law: str, states: int, width: int, twist: str = ""
) -> tuple[Any, Model, Any, Any]:
    """An estimator, its model, 20,000 to 200,000 steps, and those steps without any gaps.

    One of `TWISTS` makes a Gaussian job awkward. The peers take no missing steps.
    """
    estimator = random_estimator(random, law, states, width)
    steps = int(20_000 * 10 ** random.random())
    if twist in ("overlapping states", "nearly equal states"):
        apart, leave = (0.5, 0.02) if twist == "overlapping states" else (0.01, 0.001)
        estimator.means_ = apart * np.arange(states)[:, None]
        estimator.covars_ = np.ones((states, 1))
        estimator.transmat_ = (1 - leave) * np.eye(states) + leave / states
    elif twist == "left to right":
        leaves = np.append(np.full(states - 1, states / steps), 0)
        estimator.transmat_ = np.diag(1 - leaves) + np.diag(leaves[:-1], 1)
        estimator.startprob_ = np.eye(states)[0]
    model = from_hmmlearn(estimator)
    data = complete = drawn(random, model, steps)
    if twist == "outliers":  # small enough for the peers to keep most of their digits
        data[random.integers(steps, size=20)] = 999.0
    elif twist == "missing steps":
        data = np.where(random.random(data.shape) < 0.2, np.nan, data)
    return estimator, model, data, complete
