"""The other ways to a path. No peer has them, so most are set beside our own Viterbi."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import decoders
from benchmarks.models import drawn, random_hmm
from benchmarks.race import Race
from decoders.common.arrays import Ints

STEPS = 20_000


def streamed(model: decoders.Model, symbols: Ints, piece: int) -> Ints:
    settled, cursor = [], None
    for first in range(0, len(symbols), piece):
        final = first + piece >= len(symbols)
        result = decoders.decode_stream(model, symbols[first:][:piece], cursor=cursor, final=final)
        settled.append(result.settled)
        cursor = result.cursor
    return np.concatenate(settled)


def same_path(ours: Any, viterbi: decoders.Result) -> bool:
    return np.array_equal(getattr(ours, "path", ours), viterbi.path)


def no_better(ours: decoders.Result, viterbi: decoders.Result) -> bool:
    return ours.score <= viterbi.score


def races(random: np.random.Generator) -> Iterator[Race]:
    def race(job: str, size: str, run: Any, steps: int = STEPS, agree: Any = same_path) -> Race:
        model = models[size]
        symbols = drawn(random, model, steps)
        viterbi: dict[str, Any] = {"our Viterbi": partial(bare, model, symbols)} if agree else {}
        return Race(job, size, steps, partial(run, model, symbols), viterbi, agree)

    bare = partial(decoders.decode, include=[], threads=1)
    duration = {"type": "poisson", "rates": random.uniform(5, 40, 10), "max": 128}
    models = {f"Q = {states}": random_hmm(random, states, 0.5).load() for states in (3, 16, 256)}
    models["Q×D = 10×128"] = random_hmm(random, 10).load(kind="hsmm", duration=duration)

    for size in ("Q = 16", "Q = 256", "Q×D = 10×128"):
        yield race("The 10 best paths", size, partial(bare, n_best=10))
    for size in ("Q = 16", "Q×D = 10×128"):
        yield race("Stream, in pieces of 10,000", size, partial(streamed, piece=10_000))
        yield race("Stream, one step a call", size, partial(streamed, piece=1), 500, None)
    for name in ("longest_path", "longest_path_advanced"):
        yield race(f"`{name}`", "Q = 256", partial(bare, algorithm=name), agree=no_better)
    counted = partial(bare, algorithm="brute_force")
    yield race("`brute_force`, 10 steps", "Q = 3", counted, 10, None)
