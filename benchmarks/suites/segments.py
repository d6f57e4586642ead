"""Semi-Markov Viterbi, beside R's mhsmm and a compiled scalar loop, which is the faster.

mhsmm takes no self-transitions and censors the last segment, so it has rows of its own.
"""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np

import decoders
from benchmarks.models import drawn, random_hmm
from benchmarks.r import RSession, has_package
from benchmarks.race import Race, close

TARGETS = {(4, 32): 2, (10, 128): 5, (16, 1024): 6, (64, 64): 5}
MHSMM = """
symbols <- structure(list(x = {symbols}, N = {steps}), class = "hsmm.data")
model <- hsmmspec({initial}, {transitions}, list(p = {probabilities}),
                  list(type = "nonparametric", d = {durations}),
                  function(x, j, model) model$parms.emission$p[j, x])
0
"""


@numba.njit
def scalar_viterbi(start, arrive, dur, by_symbol, symbols):
    """The O(T·Q·(Q+D)) recursion, with each inner loop over contiguous memory."""
    steps, (states, longest) = len(symbols), dur.shape
    enter, obs = np.empty((states, steps)), np.empty((states, steps))
    sources, lengths = np.empty((steps, states), np.int32), np.empty((steps, states), np.int32)
    scores = np.empty(states)
    for t in range(steps):
        for j in range(states):
            best, choice = start[j] if t == 0 else -np.inf, -1
            for i in range(states if t else 0):
                if scores[i] + arrive[j, i] > best:
                    best, choice = scores[i] + arrive[j, i], i
            enter[j, t], sources[t, j], obs[j, t] = best, choice, by_symbol[symbols[t], j]
        for j in range(states):
            best, choice, inside = -np.inf, 0, 0.0
            for age in range(min(longest, t + 1)):
                first = np.uint64(t - age)
                inside += obs[j, first]
                if enter[j, first] + dur[j, age] + inside > best:
                    best, choice = enter[j, first] + dur[j, age] + inside, age + 1
            scores[j], lengths[t, j] = best, choice
    path, state, stop = np.empty(steps, np.int64), scores.argmax(), steps
    while stop:
        first = stop - lengths[stop - 1, state]
        path[first:stop] = state
        state, stop = sources[first, state], first
    return path, scores.max()


def races(random: np.random.Generator) -> Iterator[Race]:
    def race(job: str, states: int, longest: int, evenness: float, target: float) -> Race:
        hmm = random_hmm(random, states, evenness=evenness)
        table = random.dirichlet(np.ones(longest), states)
        model = hmm.load(kind="hsmm", duration={"type": "table", "probabilities": table})
        symbols = drawn(random, model, 20_000)
        tables = hmm.initial, hmm.transitions.T, table, hmm.probabilities.T
        logs = [np.ascontiguousarray(np.log(table)) for table in tables]
        return Race(
            job,
            f"Q×D = {states}×{longest:,}",
            len(symbols),
            lambda: decoders.decode(model, symbols, include=[]).score,
            {"scalar loop": lambda: scalar_viterbi(*logs, symbols)[1]},
            close,
            target,
        )

    between = int(random.integers(5, 40)), int(random.integers(20, 400))
    for size in [*TARGETS, between]:
        yield race("Semi-Markov Viterbi", *size, 1.0, TARGETS.get(size, 2))
    for size in TARGETS:
        yield race("Semi-Markov Viterbi, flat input", *size, 1e4, 2)
    if has_package("mhsmm"):
        with RSession("mhsmm") as r:
            yield from (_beside_mhsmm(random, r, *size) for size in [*TARGETS, between])


def _beside_mhsmm(random: np.random.Generator, r: RSession, states: int, longest: int) -> Race:
    hmm, table = random_hmm(random, states), random.dirichlet(np.ones(longest), states)
    moves = hmm.transitions * (1 - np.eye(states))
    hmm = hmm._replace(transitions=moves / moves.sum(axis=1, keepdims=True))
    duration = {"type": "table", "probabilities": table}
    model = hmm.load(kind="hsmm", duration=duration, censoring="end")
    symbols = drawn(random, model, min(20_000, 10**8 // (states * longest)))
    arrays = hmm._asdict() | {"symbols": symbols + 1, "durations": table.T}
    r.numbers(MHSMM.format(steps=len(symbols), **{name: _in_r(a) for name, a in arrays.items()}))
    return Race(
        "Semi-Markov Viterbi, censored",
        f"Q×D = {states}×{longest:,}",
        len(symbols),
        lambda: decoders.decode(model, symbols, include=[]).score,
        {"mhsmm": lambda: r.numbers("predict(model, symbols)$loglik")},
        close,
        2,
    )


def _in_r(array: Any) -> str:
    numbers = f"scan(text = '{' '.join(map(repr, array.T.ravel().tolist()))}', quiet = TRUE)"
    return f"matrix({numbers}, {len(array)})" if array.ndim == 2 else numbers
