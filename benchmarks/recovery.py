"""How often a default fit finds the true states, on kinds of series that lead EM astray.

python -m benchmarks.recovery [SERIES]
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import decoders
from decoders.common.arrays import Ints

Random = np.random.Generator


class Series(NamedTuple):
    emission: str
    values: Any
    truth: Ints  # numbered in the order in which a fit should give the states
    least_right: float = 0.97  # the share of steps that the true model decodes rightly, at least
    found: Callable[[decoders.Fit], bool] = lambda fit: fit.report.bic is not None


def path(random: Random, states: int, steps: int = 600, stay: int = 15) -> Ints:
    """Runs of about `stay` steps, in which every state occurs."""
    runs = np.append(random.permutation(states), random.integers(states, size=steps))
    return runs.repeat(4 + random.geometric(1 / (stay - 4), len(runs)))[:steps]


def levels(random: Random, means: Any, deviations: Any) -> Series:
    truth = path(random, len(means))
    values = random.normal(np.take(means, truth), np.take(deviations, truth))
    return Series("gaussian", values.round(3), truth)


def power(random: Random) -> Series:
    return levels(random, [0.5, 3, 9000], [0.1, 0.4, 150])


def offset(random: Random) -> Series:
    return levels(random, [1000.5, 1003, 1006, 90_000], [0.1, 0.4, 0.3, 900])


def decades(random: Random) -> Series:
    means = 10.0 ** np.arange(random.integers(4, 7))
    return levels(random, means, means / 5)


def spike(random: Random) -> Series:
    series, step = levels(random, [0, 4], [1, 1]), random.integers(600)
    series.values[step], series.truth[step] = random.choice([999_999, 2**31 - 1, 9.97e36]), 2
    return series


def counts(random: Random) -> Series:
    truth = path(random, 4, 800, 25)
    return Series("poisson", random.poisson(np.take([0.2, 3, 30, 3000], truth)), truth, 0.95)


def flag(random: Random) -> Series:
    series = levels(random, [0, 4], [1, 1])
    flags = random.random(600) < random.uniform(0.1, 0.9)
    return series._replace(values=np.column_stack([series.values, flags]))


def switched_off(random: Random) -> Series:
    series = levels(random, [0, 5], [0, random.choice([0.5, 1, 3])])
    return series._replace(values=np.abs(series.values))


def zeros(random: Random) -> Series:
    """Two states, fitted with three. A tenth of the values are exactly 0, in both."""
    truth = path(random, 2, 1000, 80)
    values = random.normal(0, np.take([0.5, 2.5], truth)).round(4) * (random.random(1000) > 0.1)

    def found(fit: decoders.Fit) -> bool:
        on_zero = np.min(fit.model.document()["emission"]["variances"]) < 1e-4
        return bool(fit.report.bic is None if on_zero else fit.report.bic)

    return Series("gaussian", values, np.arange(1000) % 3, 0.0, found)


def islands(random: Random) -> Series:
    """Both states have the same mean index in the alphabet, so only G and C tell their order."""
    truth = np.repeat([0, 1, 0], random.integers(400, 700, 3))
    strong = random.random(len(truth)) < np.take([0.3, 0.7], truth)
    bases = np.array([["A", "T"], ["C", "G"]])[strong * 1, random.integers(2, size=len(truth))]
    return Series("categorical", "".join(bases), truth, 0.9)


KINDS = power, offset, decades, spike, counts, flag, switched_off, zeros, islands


def is_recovered(series: Series) -> bool:
    fit = decoders.fit(
        kind="hmm",
        emission={"type": series.emission},
        n_states=series.truth.max() + 1,
        sequences=[{"observations": series.values}],
    )
    right = decoders.decode(fit.model, series.values).path == series.truth
    every_state = not series.least_right or len(set(series.truth[right])) == fit.model.n_states
    return bool(right.mean() >= series.least_right and every_state and series.found(fit))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 20
    for kind in KINDS:
        missed = [n for n in range(count) if not is_recovered(kind(np.random.default_rng(n)))]
        print(f"{kind.__name__}: {count - len(missed)} of {count}", *missed[:9], flush=True)
