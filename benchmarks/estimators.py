"""Random hmmlearn models, one for each law of emission."""

from typing import Any

import numpy as np

from benchmarks.models import SYMBOLS, random_hmm

COMPONENTS = 4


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
