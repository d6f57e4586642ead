"""Marginals of long sequences with 2 to 8 states. Each of our calls finds the best path too."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import decoders
from benchmarks.estimators import TWISTS, long_job
from benchmarks.models import Hmm, drawn, random_hmm
from benchmarks.peers import installed
from benchmarks.race import Race, close
from benchmarks.suites.sums import marginals_peers


def marginals(model: decoders.Model, data: Any, threads: int = 1) -> Any:
    return decoders.decode(model, data, include=["marginals"], threads=threads).marginals


def races(random: np.random.Generator) -> Iterator[Race]:
    if installed("hmmlearn"):
        sizes = (2, 3, 4, int(random.integers(5, 8)), 8)
        for law, width in (
            ("categorical", 1),
            ("Gaussian", 1),
            ("Gaussian", int(random.integers(2, 4))),
        ):
            yield from (_race(random, law, states, width) for states in sizes)
        yield from (_race(random, "Gaussian", int(random.integers(2, 9)), 1, one) for one in TWISTS)
    for states in (2, 8, 64):
        model = random_hmm(random, states, stay=0.5).load()
        symbols = drawn(random, model, 2**22 // states)
        one, two = (partial(marginals, model, symbols, threads) for threads in (1, 2))
        job, size = "Marginals on two cores", f"Q = {states}"
        yield Race(job, size, len(symbols), two, {"one core": one}, np.array_equal, 1.7)


def _race(random: np.random.Generator, law: str, states: int, width: int, twist: str = "") -> Race:
    estimator, model, data, complete = long_job(random, law, states, width, twist)
    if law == "categorical":
        hmm = Hmm(estimator.startprob_, estimator.transmat_, estimator.emissionprob_)
        peers = marginals_peers(hmm, complete)
    else:  # hmmlearn's scaled form underflows on outliers and on states that are left behind
        estimator.implementation = "log" if twist in ("outliers", "left to right") else "scaling"
        peers = {"hmmlearn": partial(estimator.predict_proba, complete)}
        if installed("dynamax"):
            peers["dynamax"] = _dynamax(estimator, complete)

    def agree(ours: Any, theirs: Any) -> bool:
        ours = ours if data is complete else marginals(model, complete)
        return bool(np.allclose(ours, theirs, atol=1e-6)) if twist else close(ours, theirs)

    job, size = f"Long marginals, {twist or law}", f"Q = {states}, N = {width}, T = {len(data):,}"
    target = 2 if twist in ("left to right", "nearly equal states") else 6 if states <= 4 else 5
    return Race(job, size, len(data), partial(marginals, model, data), peers, agree, target)


def _dynamax(estimator: Any, data: Any) -> Callable[[], Any]:
    """Its smoother, jitted together with the densities and with the parameters as constants."""
    import jax
    from dynamax.hidden_markov_model import hmm_smoother

    initial, transitions = map(jax.numpy.asarray, (estimator.startprob_, estimator.transmat_))
    means, deviations = estimator.means_, np.sqrt(estimator._covars_)

    def smoothed(steps: Any) -> Any:
        scores = jax.scipy.stats.norm.logpdf(steps[:, None], means, deviations).sum(axis=2)
        return hmm_smoother(initial, transitions, scores).smoothed_probs

    jitted = jax.jit(smoothed)
    return lambda: np.asarray(jitted(data))
