"""Viterbi on categorical HMMs."""

import os
from collections.abc import Iterator

import numpy as np

import decoders
from benchmarks.models import Hmm, drawn, random_hmm, steps_for, uniform_hmm
from benchmarks.peers import same_score, viterbi_peers
from benchmarks.race import Race

TARGETS = {3: 7, 8: 7, 16: 8, 64: 8, 256: 25, 1024: 80}
BETWEEN = [(4, 8), (17, 33), (33, 64), (80, 200), (300, 800)]


def races(random: np.random.Generator) -> Iterator[Race]:
    # dynamax's Viterbi is up to five times faster when XLA leaves AVX-512 alone.
    os.environ["XLA_FLAGS"] += " --xla_cpu_max_isa=AVX2"

    def race(job: str, hmm: Hmm, include: list[str], target: float, steps: int = 0) -> Race:
        model = hmm.load()
        symbols = drawn(random, model, steps or steps_for(model.n_states))
        return Race(
            job,
            f"Q = {model.n_states:,}",
            1 if steps else len(symbols),
            lambda: decoders.decode(model, symbols, include=include, threads=1),
            viterbi_peers(hmm, symbols),
            same_score(hmm, symbols),
            target,
            "call" if steps else "step",
        )

    for states in sorted([*TARGETS, *(int(random.integers(*span)) for span in BETWEEN)]):
        yield race("Viterbi, bare path", random_hmm(random, states), [], TARGETS.get(states, 2))
    for states in (256, 1024):
        yield race("Viterbi, sticky states", random_hmm(random, states, 0.9), [], TARGETS[states])
    for states in TARGETS:
        yield race("Viterbi, flat input", uniform_hmm(states), [], 12 if states >= 256 else 3)
    for states in (256, 1024):  # no ties to skip, and little to choose between the sources
        yield race("Viterbi, nearly flat input", random_hmm(random, states, evenness=1e4), [], 12)
    for states in TARGETS:
        yield race("Viterbi, backpointers", random_hmm(random, states), ["backpointers"], 3)
    for states in (3, 16):
        yield race("One call of 20 steps", random_hmm(random, states), [], 5, steps=20)
