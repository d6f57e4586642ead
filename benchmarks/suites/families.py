"""The bare path under each family, beside our own under a Gaussian of the same size.

No peer has most of these families. The target is at most three times the Gaussian's time.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import decoders
from benchmarks.race import Race

STATES = 2, 5
TARGET = 1 / 3


def races(random: np.random.Generator) -> Iterator[Race]:
    for states in STATES:
        steps = int(random.integers(50_000, 150_000))
        for name, emission in _emissions(np.arange(states)[:, None] + random.random()).items():
            width, moved = len(emission["features"]), "covariates" in emission
            gaussian = {"type": "gaussian", "features": emission["features"]}
            gaussian["means"] = 2.0 * np.arange(states)[:, None] * np.ones(width)
            gaussian["variances"] = np.ones((states, width))
            gaussian |= _slopes(random, states, 1) if moved else {}
            ours, peer = (_call(random, one, states, steps) for one in (emission, gaussian))
            size, peers = f"Q = {states}, N = {width}", {"statepath's Gaussian": peer}
            yield Race(f"Viterbi, {name}", size, steps, ours, peers, _equally_long, TARGET)


def _emissions(level: Any) -> dict[str, dict[str, Any]]:
    """Those whose states rise with `level`, which is Q×1."""
    states, ones, random = len(level), np.ones(level.shape), np.random.default_rng(0)
    share = (level + 0.1) / (states + 0.2)
    fields = {
        "student_t": {"means": 3 * level, "scales": ones, "degrees": 4 * ones},
        "gamma": {"shapes": 5 * ones, "scales": 2.5**level},
        "lognormal": {"means": level, "variances": 0.2 * ones},
        "beta": {"alphas": 20 * share, "betas": 20 * (1 - share)},
        "von_mises": {"means": 6 * share, "concentrations": 6 * ones},
        "poisson": {"rates": 2.5**level},
        "negative_binomial": {"means": 2.5**level, "dispersions": 8 * ones},
        "bernoulli": {"probabilities": share},
    }
    plain = {name: {"type": name, "features": ["x"]} | own for name, own in fields.items()}
    outcomes = {"probabilities": np.hstack([share, 1 - share])}
    plain["multinomial"] = {"type": "multinomial", "features": ["x", "y"]} | outcomes
    for name in ("gamma", "negative_binomial"):
        plain[f"{name} with zeros"] = plain[name] | {"zero_probabilities": 0.1 * ones}
    for name in ("student_t", "gamma", "poisson", "negative_binomial", "bernoulli"):
        plain[f"{name} with a covariate"] = plain[name] | _slopes(random, states, 1)
    symbols = {"type": "categorical", "features": ["x"]} | outcomes
    plain["categorical with a covariate"] = symbols | _slopes(random, states, 2)
    parts = [plain["gamma"], plain["von_mises"] | {"features": ["y"]}]
    return plain | {
        "gamma and von_mises": {"type": "independent", "parts": parts, "features": ["x", "y"]}
    }


def _slopes(random: np.random.Generator, states: int, width: int) -> dict[str, Any]:
    return {"covariates": ["u"], "slopes": random.normal(0, 0.2, (states, width, 1))}


def _call(random: np.random.Generator, emission: dict[str, Any], states: int, steps: int) -> Any:
    if "parts" in emission:
        emission = {"type": "independent", "parts": emission["parts"]}
    transitions = 0.9 * np.eye(states) + 0.1 / states
    model = decoders.load({"kind": "hmm", "transitions": transitions, "emission": emission})
    given = {"u": random.normal(size=steps)} if "covariates" in emission else None
    given = {"total": np.full(steps, 20)} if emission["type"] == "multinomial" else given
    observations = decoders.sample(model, steps, seed=int(random.integers(2**32)), columns=given)[1]
    return partial(decoders.decode, model, observations, include=[], threads=1)


def _equally_long(ours: decoders.Result, gaussian: decoders.Result) -> bool:
    """The two decode different data, so there is no more to compare."""
    return len(ours.path) == len(gaussian.path)
