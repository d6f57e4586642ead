"""Whole default fits, all starts included, beside what a user of each peer would run."""

import logging
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import decoders
from benchmarks.peers import installed
from benchmarks.r import RSession, has_package
from benchmarks.race import Race

SWITCHING = {
    "kind": "hmm",
    "transitions": [[0.95, 0.05], [0.1, 0.9]],
    "emission": {
        "type": "gaussian",
        "features": ["rate"],
        "covariates": ["rate[-1]"],
        "means": [3.0, 7.0],
        "centres": [4.0],
        "slopes": [[0.5], [0.7]],
        "variances": [0.5, 0.5],
    },
}
DEPMIX = """
set.seed(1)
model <- depmix(list(rt ~ 1, corr ~ 1), data = speed, nstates = 2, ntimes = c(168, 134, 137),
                family = list(gaussian(), multinomial("identity")), transition = ~ Pacc)
logLik(fit(model, verbose = FALSE))
"""


def races(random: np.random.Generator) -> Iterator[Race]:
    if installed("hmmlearn"):
        yield from (_best_of_ten(random, states) for states in (2, 3, 4))
    if installed("statsmodels"):
        yield from (_switching(random, steps, target) for steps, target in ((226, 1), (10_000, 10)))
    if has_package("depmixS4"):
        with RSession("depmixS4") as r:
            yield _response_times(r)


def _fit(sequences: list[Any], **fields: Any) -> decoders.FitReport:
    given = [{"observations": observations} for observations in sequences]
    return decoders.fit(kind="hmm", sequences=given, threads=1, **fields).report


def _as_likely(slack: float) -> Any:
    return lambda report, theirs: bool(report.log_likelihood >= theirs - slack)


def _best_of_ten(random: np.random.Generator, states: int) -> Race:
    from hmmlearn.hmm import GaussianHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    data = random.normal(4 * (np.arange(100) // 9 % states))[:, None]

    def peer() -> float:
        options = {"n_iter": 100, "implementation": "scaling"}
        fits = (GaussianHMM(states, random_state=seed, **options).fit(data) for seed in range(10))
        return max(float(fit.score(data)) for fit in fits)

    return Race(
        "A whole fit, Gaussian, against the best of ten",
        f"Q = {states}, T = 100",
        1,
        lambda: _fit([data], emission={"type": "gaussian"}, n_states=states),
        {"hmmlearn": peer},
        _as_likely(1.5),  # our prior on the first state costs up to log(5/2)
        5,
        "fit",
    )


def _switching(random: np.random.Generator, steps: int, target: int) -> Race:
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    sample = decoders.sample(decoders.load(SWITCHING), steps, seed=int(random.integers(2**31)))
    drawn = sample.observations
    rates = np.ravel(drawn["columns"]["rate"] if isinstance(drawn, dict) else drawn)
    emission = {"type": "gaussian", "features": ["rate"], "covariates": ["rate[-1]"], "tied": True}

    def peer() -> float:
        with warnings.catch_warnings(action="ignore"):
            return float(MarkovRegression(rates[1:], 2, exog=rates[:-1]).fit(cov_type="none").llf)

    return Race(
        "A whole fit, switching regression, against one start",
        f"Q = 2, T = {steps:,}",
        1,
        lambda: _fit([rates], emission=emission, n_states=2, initial="stationary"),
        {"statsmodels": peer},
        _as_likely(0.01),
        target,
        "fit",
    )


def _response_times(r: RSession) -> Race:
    """The data come with depmixS4. It lets a step's payoff govern the move out of that step."""
    r.numbers("data(speed); 0")
    columns = {name: r.numbers(f"speed${name}") for name in ("rt", "corr", "Pacc")}
    columns["corr"] = np.array(["wrong", "right"], object)[columns["corr"].astype(int) - 1]
    series = [
        {"columns": {name: values[rows] for name, values in columns.items()}}
        for rows in np.split(np.arange(439), [168, 302])
    ]
    parts = [
        {"type": "gaussian", "features": ["rt"]},
        {"type": "categorical", "features": ["corr"]},
    ]
    fields = {"n_states": 2, "transition_covariates": ["Pacc[-1]"], "pseudocount": 0}
    return Race(
        "A whole fit, mixed columns and a covariate, against one start",
        "Q = 2, T = 439",
        1,
        lambda: _fit(series, emission={"type": "independent", "parts": parts}, **fields),
        {"depmixS4": lambda: r.numbers(DEPMIX)[0]},
        _as_likely(0.01),
        10,
        "fit",
    )
