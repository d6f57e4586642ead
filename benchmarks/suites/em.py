"""Iterations of EM from one starting model, as whole calls of `fit`."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

import decoders
from benchmarks.estimators import random_estimator
from benchmarks.models import drawn
from benchmarks.peers import installed
from benchmarks.race import Race
from decoders.importers import from_hmmlearn

ITERATIONS = 10
JOBS = [("categorical", 1), ("Gaussian", 1), ("Gaussian", 39)]
STEPS = {4: 100_000, 32: 10_000}  # by Q


def races(random: np.random.Generator) -> Iterator[Race]:
    if installed("hmmlearn"):
        yield from (_race(random, law, states, width) for law, width in JOBS for states in STEPS)
        yield _race(random, "Gaussian", 4, 1, steps=100)


def _race(random: np.random.Generator, law: str, states: int, width: int, steps: int = 0) -> Race:
    options = {"init_params": "", "n_iter": ITERATIONS, "tol": -np.inf, "implementation": "scaling"}
    no_prior = {"covars_prior": 0} if law == "Gaussian" else {}
    estimator = random_estimator(random, law, states, width, **options, **no_prior)
    start = from_hmmlearn(estimator)
    data = drawn(random, start, steps or STEPS[states] // (5 if width > 1 else 1))

    def ours() -> decoders.Model:
        return decoders.fit(
            kind="hmm",
            emission={"type": start.emission.type},
            sequences=[{"observations": data}],
            start=start,
            pseudocount=0,
            max_iterations=ITERATIONS,
            tolerance=0,
            threads=1,
        ).model

    def agree(model: decoders.Model, fitted: Any) -> bool:
        return bool(np.allclose(model.document()["transitions"], fitted.transmat_, atol=1e-7))

    peers = {"hmmlearn": lambda: deepcopy(estimator).fit(data.reshape(len(data), -1))}
    size = f"Q = {states}, N = {width}" + (f", T = {steps}" if steps else "")
    return Race(
        f"One EM iteration, {law}",
        size,
        ITERATIONS * len(data),
        ours,
        peers,
        agree,
        2 if steps else 4,
    )
