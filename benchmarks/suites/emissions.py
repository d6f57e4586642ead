"""Viterbi with each emission family, where scoring is much of the work."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import decoders
from benchmarks.estimators import random_estimator
from benchmarks.models import drawn
from benchmarks.peers import installed
from benchmarks.race import Race
from decoders.importers import from_hmmlearn

JOBS = [  # the law, Q and N
    ("Gaussian", 3, 1),
    ("Gaussian", 16, 39),
    ("full Gaussian", 8, 39),
    ("mixture", 3, 1),
    ("mixture", 16, 39),
    ("Poisson", 3, 1),
    ("Poisson", 16, 39),
]
STEPS = {1: 100_000, 39: 2_000}  # by N


def races(random: np.random.Generator) -> Iterator[Race]:
    if installed("hmmlearn"):
        yield from (_race(random, *job) for job in JOBS)


def _race(random: np.random.Generator, law: str, states: int, width: int) -> Race:
    estimator = random_estimator(random, law, states, width)
    model = from_hmmlearn(estimator)
    data = drawn(random, model, STEPS[width])
    peers: dict[str, Callable[[], Any]] = {"hmmlearn": partial(estimator.predict, data)}
    if installed("dynamax"):
        peers["dynamax"] = dynamax_viterbi(estimator, law, data)
    ours = partial(decoders.decode, model, data, include=[], threads=1)
    return Race(
        f"Viterbi, {law}", f"Q = {states}, N = {width}", len(data), ours, peers, _same_path, 3
    )


def _same_path(ours: decoders.Result, path: Any) -> bool:
    return bool((ours.path == path).all())


def dynamax_viterbi(estimator: Any, law: str, data: Any) -> Callable[[], Any]:
    """Its own model of this law, jitted with the parameters as constants."""
    import jax
    from dynamax import hidden_markov_model as dynamax

    states, width = estimator.n_components, data.shape[1]
    given = {"initial_probs": estimator.startprob_, "transition_matrix": estimator.transmat_}
    match law:
        case "Poisson":
            model = dynamax.PoissonHMM(states, width)
            given["emission_rates"] = estimator.lambdas_
        case "Gaussian":
            model = dynamax.DiagonalGaussianHMM(states, width)
            given["emission_scale_diags"] = np.sqrt(estimator._covars_)
        case "full Gaussian":
            model = dynamax.GaussianHMM(states, width)
            given["emission_covariances"] = estimator.covars_
        case _:
            model = dynamax.DiagonalGaussianMixtureHMM(states, estimator.n_mix, width)
            given["emission_weights"] = estimator.weights_
            given["emission_scale_diags"] = np.sqrt(estimator.covars_)
    if law != "Poisson":
        given["emission_means"] = estimator.means_
    parameters, _ = model.initialize(**{name: jax.numpy.asarray(v) for name, v in given.items()})
    jitted, steps = jax.jit(partial(model.most_likely_states, parameters)), data.astype(float)
    return lambda: np.asarray(jitted(steps))
