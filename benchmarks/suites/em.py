"""Iterations of EM from one starting model, as whole calls of `fit`."""

import logging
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
TARGETS = {2: 12, 3: 12, 4: 12, 5: 8, 8: 8}  # by Q, on long input


def races(random: np.random.Generator) -> Iterator[Race]:
    if not installed("hmmlearn"):
        return
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # it warns of short input
    for law in ("categorical", "Gaussian"):
        for states, target in TARGETS.items():
            yield _race(random, law, states, 1, int(random.integers(20_000, 120_000)), target)
        yield _race(random, law, 32, 1, 10_000, 4)
    for states, steps in ((4, 20_000), (32, 2000)):
        yield _race(random, "Gaussian", states, 39, steps, 4)
    for law, states in (("Gaussian", 2), ("Gaussian", 4), ("categorical", 3)):
        yield from (_race(random, law, states, 1, steps, 2) for steps in (100, 300, 1000))


def _race(
    random: np.random.Generator, law: str, states: int, width: int, steps: int, target: int
) -> Race:
    options = {"init_params": "", "n_iter": ITERATIONS, "tol": -np.inf, "implementation": "scaling"}
    no_prior = {"covars_prior": 0} if law == "Gaussian" else {}
    estimator = random_estimator(random, law, states, width, **options, **no_prior)
    start = from_hmmlearn(estimator)
    data = drawn(random, start, steps)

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
    size = f"Q = {states}, N = {width}" + (f", T = {steps:,}" if steps <= 1000 else "")
    return Race(
        f"One EM iteration, {law}",
        size,
        ITERATIONS * len(data),
        ours,
        peers,
        agree,
        target,
    )
