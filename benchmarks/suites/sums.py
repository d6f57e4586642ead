"""Sums over all paths. Each of our calls finds the best path too, which the peers' do not."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import decoders
from benchmarks.models import Hmm, drawn, random_hmm, steps_for
from benchmarks.peers import hmmlearn_estimator, installed
from benchmarks.race import Race, close
from decoders.common.arrays import Ints

TARGETS = {3: 6, 16: 4, 64: 5, 256: 3}
STEPS = 20_000


def marginals_peers(hmm: Hmm, symbols: Ints) -> dict[str, Callable[[], Any]]:
    peers: dict[str, Callable[[], Any]] = {}
    if installed("hmmlearn"):
        peers["hmmlearn"] = partial(
            hmmlearn_estimator(hmm, "scaling").predict_proba, symbols[:, None]
        )
    if installed("dynamax"):
        import jax
        from dynamax.hidden_markov_model import hmm_smoother

        initial, moves, scores = map(jax.numpy.asarray, (*hmm[:2], np.log(hmm.probabilities.T)))
        jitted = jax.jit(lambda steps: hmm_smoother(initial, moves, scores[steps]).smoothed_probs)
        peers["dynamax"] = lambda: np.asarray(jitted(symbols))
    return peers


def races(random: np.random.Generator) -> Iterator[Race]:
    def asking(part: str, model: decoders.Model, data: Any) -> Callable[[], Any]:
        return lambda: getattr(decoders.decode(model, data, include=[part], threads=1), part)

    for states in sorted([*TARGETS, int(random.integers(17, 64))]):
        hmm = random_hmm(random, states)
        symbols = drawn(random, model := hmm.load(), steps_for(states))
        ours, peers = asking("marginals", model, symbols), marginals_peers(hmm, symbols)
        yield Race(
            "Marginals", f"Q = {states}", len(symbols), ours, peers, close, TARGETS.get(states, 2)
        )

    hmm = random_hmm(random, 16)
    symbols = drawn(random, model := hmm.load(), STEPS)
    ours, peers = asking("marginals", model, symbols[:20]), marginals_peers(hmm, symbols[:20])
    yield Race("Marginals, one call of 20 steps", "Q = 16", 1, ours, peers, close, 2, "call")
    peers = {}
    if installed("hmmlearn"):
        peers["hmmlearn"] = partial(hmmlearn_estimator(hmm, "scaling").score, symbols[:, None])
    yield Race(
        "Log-likelihood", "Q = 16", STEPS, asking("log_likelihood", model, symbols), peers, close, 2
    )

    # No peer has the rest.
    jobs: dict[str, dict[str, Any]] = {
        "Filtered probabilities": {"include": ["filtered"]},
        "Confidence of steps and segments": {"include": ["confidence", "segments"]},
        "`posterior`": {"include": [], "algorithm": "posterior"},
        "`posterior_viterbi`": {"include": [], "algorithm": "posterior_viterbi"},
    }
    for job, options in jobs.items():
        yield Race(
            job, "Q = 16", STEPS, partial(decoders.decode, model, symbols, threads=1, **options)
        )
    for states, longest in ((10, 128), (16, 1024)):
        rates = random.uniform(longest / 8, longest / 3, states)
        duration = {"type": "poisson", "rates": rates, "max": longest}
        model = random_hmm(random, states).load(kind="hsmm", duration=duration)
        ours = asking("marginals", model, drawn(random, model, STEPS))
        yield Race("Semi-Markov marginals", f"Q×D = {states}×{longest:,}", STEPS, ours)
