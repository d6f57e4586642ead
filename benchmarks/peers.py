"""The peers, each set up beforehand and called in its fastest way; if it is installed."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks.models import Hmm
from decoders.common.arrays import Ints


def installed(name: str) -> bool:
    return find_spec(name) is not None


def hmmlearn_estimator(hmm: Hmm, implementation: str = "log") -> Any:
    from hmmlearn.hmm import CategoricalHMM

    states, symbols = hmm.probabilities.shape
    estimator = CategoricalHMM(states, n_features=symbols, implementation=implementation)
    estimator.startprob_, estimator.transmat_, estimator.emissionprob_ = hmm
    return estimator


def viterbi_peers(hmm: Hmm, symbols: Ints) -> dict[str, Callable[[], Any]]:
    """Calls that take the symbols to a path in NumPy, emission scoring included."""
    peers: dict[str, Callable[[], Any]] = {}
    by_symbol = np.ascontiguousarray(hmm.probabilities.T)
    if installed("hmmlearn"):
        # `implementation="scaling"` does not change its Viterbi.
        estimator, column = hmmlearn_estimator(hmm), symbols[:, None]
        peers["hmmlearn"] = lambda: estimator.decode(column)[1]
    if installed("librosa"):
        from librosa.sequence import viterbi

        peers["librosa"] = lambda: viterbi(
            by_symbol[symbols].T, hmm.transitions, p_init=hmm.initial
        )
    if installed("dynamax"):
        import jax
        from dynamax.hidden_markov_model import hmm_posterior_mode

        initial, moves, scores = map(jax.numpy.asarray, (*hmm[:2], np.log(by_symbol)))
        jitted = jax.jit(lambda steps: hmm_posterior_mode(initial, moves, scores[steps]))
        peers["dynamax"] = lambda: np.asarray(jitted(symbols))
    return peers


def same_score(hmm: Hmm, symbols: Ints) -> Callable[[Any, Ints], bool]:
    """Whether a peer's path scores what ours does. Libraries break ties differently."""

    def score(path: Ints) -> float:
        moves, emitted = hmm.transitions[path[:-1], path[1:]], hmm.probabilities[path, symbols]
        return float(np.log(hmm.initial[path[0]]) + np.log(moves).sum() + np.log(emitted).sum())

    return lambda ours, path: bool(np.allclose([score(ours.path), score(path)], ours.score, 1e-10))
