"""Fits a duration law to counts of segment lengths, by its truncated and censored likelihood.

Counts are 4×Q×D, like `Durations.tables`. A `prior` is Q×D further counts of whole segments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from decoders.common.arrays import FINITE, Floats, log
from decoders.common.limits import GENEROUS
from decoders.common.stopping import may_stop
from decoders.factors.durations import Censoring, Durations
from decoders.learning.censoring import uncensored
from decoders.model import durations
from decoders.model.emissions.estimation import distributions, ratio
from decoders.model.tables.axes import Axis
from decoders.model.tables.reader import Reader

SETTLED = 1e-10  # the relative gain at which a state's fit stops
REACH = 20.0  # of a free parameter, which keeps each field between 2e-9 and 5e8
NUDGE = 1e-5  # for derivatives


class DurationFamily(NamedTuple):
    schema: type[durations.ParametricDuration]
    by_moments: Callable[[Floats, Floats], dict[str, Floats]]  # from the mean and the variance


def _negative_binomial(mean: Floats, variance: Floats) -> dict[str, Floats]:
    chance = np.minimum((mean - 1) / variance, 0.9)
    return {"successes": (mean - 1) * chance / (1 - chance), "probabilities": chance}


def _gamma(mean: Floats, variance: Floats) -> dict[str, Floats]:
    return {"shapes": mean**2 / variance, "scales": variance / mean}


def _gaussian(mean: Floats, variance: Floats) -> dict[str, Floats]:
    return {"means": mean, "variances": variance}


FAMILIES = {
    "poisson": DurationFamily(durations.PoissonDuration, lambda mean, _: {"rates": mean - 1}),
    "negative_binomial": DurationFamily(durations.NegativeBinomialDuration, _negative_binomial),
    "gamma": DurationFamily(durations.GammaDuration, _gamma),
    "gaussian": DurationFamily(durations.GaussianDuration, _gaussian),
}

# From a field to a free parameter, and back. Other fields are positive, and go by their logarithm.
LINKS: dict[str, tuple[Callable[[Floats], Floats], ...]] = {
    "probabilities": (lambda p: log(p) - log(1 - p), lambda x: 1 / (1 + np.exp(-x))),
    "means": (np.arcsinh, np.sinh),
}


@dataclass(frozen=True)
class DurationLaw:
    type: str
    fields: dict[str, Floats]  # those of the document
    table: Floats  # Q×D log probabilities

    @classmethod
    def of(cls, type: str, fields: dict[str, Floats], longest: int) -> Self:
        may_stop()
        if type == "table":
            return cls(type, fields, log(fields["probabilities"]))
        given: dict[str, Any] = {"type": type, "max": longest, **fields}
        states = len(next(iter(fields.values())))
        law = FAMILIES[type].schema.model_construct(**given)
        return cls(type, fields, law.log_factors(_reader(states)))

    @classmethod
    def like(cls, type: str, probabilities: Floats) -> Self:
        """This Q×D table, or a parametric law with about its means and variances."""
        if type == "table":
            return cls.of(type, {"probabilities": probabilities}, probabilities.shape[1])
        lengths = np.arange(1, probabilities.shape[1] + 1)
        means = np.maximum(probabilities @ lengths, 1.01)
        variances = (probabilities * (lengths - means[:, None]) ** 2).sum(axis=1) + 0.1
        return cls.of(type, FAMILIES[type].by_moments(means, variances), len(lengths))

    @classmethod
    def written(cls, duration: durations.Duration, table: Floats) -> Self:
        """The law of a document, whose log probabilities are `table`."""
        if isinstance(duration, durations.TableDuration):
            return cls.like("table", np.exp(table))
        names = [name for name, _ in duration if name not in ("type", "max")]
        fields = {name: duration.column(name, FINITE, _reader(len(table)))[:, 0] for name in names}
        return cls(duration.type, fields, table)

    def document(self) -> dict[str, Any]:
        longest = {} if self.type == "table" else {"max": self.table.shape[1]}
        return {"type": self.type, **self.fields, **longest}


@dataclass(frozen=True)
class DurationLikelihood:
    counts: Floats
    prior: Floats
    censoring: Censoring

    def __call__(self, law: DurationLaw) -> Floats:
        """That of each state, with its prior."""
        may_stop()
        tables = Durations.of(law.table, self.censoring).tables
        total: Floats = weighed(self.counts, tables).sum(axis=(0, 2))
        total += weighed(self.prior, law.table).sum(axis=1)
        return total

    def maximized(
        self, law: DurationLaw, rounds: int, out_of_time: Callable[[], bool] = bool
    ) -> DurationLaw:
        """A law that is at least as likely as `law`, for every state."""
        value, damping = self(law), np.full(len(law.table), 1e-3)
        for _ in range(rounds):
            trial = self._rescaled(law) if law.type == "table" else self._scored(law, damping)
            gain = self(trial) - value
            if (np.abs(gain) <= SETTLED * (1 + np.abs(value))).all():
                break
            better = gain > 0
            fields = {
                name: np.where(better, trial.fields[name].T, old.T).T
                for name, old in law.fields.items()
            }
            law = DurationLaw(law.type, fields, np.where(better[:, None], trial.table, law.table))
            value, damping = value + gain.clip(0), damping * np.where(better, 0.2, 10.0)
            if out_of_time():
                break
        return law

    def _completed(self, law: DurationLaw) -> tuple[Floats, Floats]:
        """The expected count of each true length, and the exposure that it is measured against.

        The gradient by log p is counts - p·exposure. A segment in force at step 0 is more likely
        to be a long one, in proportion to its length, and the exposure says so.
        """
        chances, lengths = np.exp(law.table), np.arange(1, law.table.shape[1] + 1)
        biased = self.counts[::2].sum(axis=(0, 2)) * (self.censoring in ("start", "both"))
        excess = biased[:, None] * (lengths / (chances @ lengths)[:, None] - 1)
        counts = uncensored(self.counts, law.table, self.censoring) + chances * excess
        counts = counts.clip(0) + self.prior
        return counts, (counts.sum(axis=1, keepdims=True) + excess).clip(0)

    def _rescaled(self, law: DurationLaw) -> DurationLaw:
        """The table that maximises a lower bound which touches the likelihood at `law`."""
        counts, exposure = self._completed(law)
        table = distributions(ratio(counts, exposure, 0.0), 0.0, law.fields["probabilities"])
        return DurationLaw.like("table", table)

    def _scored(self, law: DurationLaw, damping: Floats) -> DurationLaw:
        """A damped step of Fisher's scoring in the free parameters."""
        links = {name: LINKS.get(name, (log, np.exp)) for name in law.fields}

        def law_at(free: Floats) -> DurationLaw:
            fields = {name: links[name][1](x) for name, x in zip(links, free.T, strict=True)}
            return DurationLaw.of(law.type, fields, law.table.shape[1])

        free = np.stack([links[name][0](law.fields[name]) for name in links], 1).clip(-REACH, REACH)
        identity = np.eye(len(links))
        slopes = [law_at(free + way).table - law_at(free - way).table for way in NUDGE * identity]
        jacobian, chances = np.stack(slopes, axis=1) / (2 * NUDGE), np.exp(law.table)
        counts, exposure = self._completed(law)
        gradient = jacobian @ (counts - chances * exposure)[:, :, None]
        information = (jacobian * (chances * exposure)[:, None, :]) @ jacobian.mT
        information += identity * (damping[:, None, None] * (information + 1e-3) + 1e-12)
        step = np.linalg.solve(information, gradient)[:, :, 0]
        step /= np.abs(step).max(axis=1, keepdims=True).clip(1)
        return law_at((free + step).clip(-REACH, REACH))


def weighed(counts: Floats, logs: Floats) -> Floats:
    """counts·logs, in which what never occurs adds nothing, even if it is impossible."""
    return counts * np.where(counts > 0, logs, 0.0)


def _reader(states: int) -> Reader:
    return Reader(Axis("state", states), generative=True, normalize=False, limits=GENEROUS)
