"""What counting and EM share: the parameters of an `hmm` or `hsmm`, and their smoothing."""

from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.common.cost import Cost
from decoders.learning.budget import Budget
from decoders.learning.corpus import Corpus
from decoders.learning.durations import DurationLaw, weighed
from decoders.learning.request import FitRequest
from decoders.model.emissions import FAMILIES
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.estimation import (
    FitContext,
    distributions,
    free_entries,
    log_dirichlet,
)
from decoders.model.tables.distributions import normalized
from decoders.model.tagging import Tags

PSEUDOCOUNT = 0.01
FIRST_PSEUDOCOUNT = 1.0  # for `initial`, which a single sequence must not dictate
LONGEST = 1000  # the highest D that is chosen unasked
BYTES_PER_PARAMETER = 160  # in the copies that an estimate makes, and as text


class Parameters(NamedTuple):
    initial: Floats
    transitions: Floats
    emission: Scorer
    duration: DurationLaw | None = None


class GenerativeFit:
    """One fit: its data, its smoothing, and which starts and moves it allows."""

    def __init__(self, request: FitRequest, corpus: Corpus, budget: Budget) -> None:
        self.request, self.corpus, self.budget = request, corpus, budget
        self.n_states = q = corpus.states.size
        given = request.pseudocount
        self.pseudocount = PSEUDOCOUNT if given is None else given
        self.first_pseudocount = FIRST_PSEUDOCOUNT if given is None else given
        self.reserve(q * q)
        self.tags = Tags(request.tag_scheme, corpus.states.names) if request.tag_scheme else None
        self.may_start: Bools = np.ones(q, bool)
        self.may_follow: Bools = np.ones((q, q), bool)
        if self.tags:
            self.may_start = self.tags.may_start
            self.may_follow = self.tags.may_follow(np.arange(q)[:, None], np.arange(q))
        context = FitContext(
            options=request.emission,
            states=corpus.states,
            sequences=corpus.observations,
            labels=corpus.labels,
            pseudocount=self.pseudocount,
            by_default=given is None,
            start=request.start and request.start.emission,
            read=self._read,
            reserve=self.reserve,
            out_of_time=budget.spent,
            admit_work=lambda operations: budget.admit(Cost(operations)),
            reserve_steps=lambda cells: budget.admit(Cost(bytes=16 * cells * corpus.steps)),
        )
        self.estimator = FAMILIES[request.emission.type].estimator(context)

    def _read(self, reader: Any) -> Any:
        return np.concatenate(self.corpus.each(lambda steps: reader.read(steps, False)))

    def reserve(self, parameters: int) -> None:
        self.budget.limits.check("model_bytes", 8 * parameters, "This model's bytes would reach")
        self.budget.admit(Cost(bytes=BYTES_PER_PARAMETER * parameters))

    def longest(self, wanted: float) -> int:
        """D: the one asked for, or else `wanted` within the limits."""
        asked = self.request.duration and self.request.duration.max
        longest = asked or int(min(wanted, LONGEST, self.budget.limits.duration))
        self.budget.limits.check("duration", longest, "The longest duration is")
        self.reserve(4 * (self.n_states + 16) * longest)
        return longest

    @property
    def law_type(self) -> str:
        return self.request.duration.type if self.request.duration else "table"

    def allowed(
        self, initial: Floats | float = 1, moves: Floats | float = 1
    ) -> tuple[Floats, Floats]:
        """`initial` and the transitions as distributions over what is allowed; by default even."""
        return normalized(np.where(self.may_start, initial, 0.0)), normalized(
            np.where(self.may_follow, moves, 0.0)
        )

    def chain(
        self, starts: Floats, moves: Floats, previous: tuple[Floats, ...]
    ) -> tuple[Floats, Floats]:
        """`initial` and the transitions, from their counts."""
        return (
            distributions(starts, self.first_pseudocount, previous[0]),
            distributions(moves, self.pseudocount, previous[1]),
        )

    def log_prior(self, model: Parameters, length_prior: Floats | None) -> float:
        total = log_dirichlet(model.initial, self.first_pseudocount)
        total += log_dirichlet(model.transitions, self.pseudocount)
        if model.duration and length_prior is not None:
            total += weighed(length_prior, model.duration.table).sum(axis=1)
        return float(np.sum(total + self.estimator.log_prior(model.emission)))

    def count(self, model: Parameters) -> int:
        """The number of free parameters."""
        count = free_entries(self.may_start) + free_entries(self.may_follow)
        if law := model.duration:
            count += sum(field.size for field in law.fields.values())
            count -= self.n_states * (law.type == "table")
        return count + self.estimator.count(model.emission)

    def parts(self, model: Parameters, order: Ints | slice = slice(None)) -> dict[str, Any]:
        """Those of the document, with the states in this order."""

        def ordered(fields: dict[str, Any]) -> dict[str, Any]:
            return {k: v[order] if isinstance(v, np.ndarray) else v for k, v in fields.items()}

        return {
            "initial": model.initial[order],
            "transitions": model.transitions[order][:, order],
            "emission": {"type": model.emission.type}
            | ordered(self.estimator.document(model.emission)),
            "duration": model.duration and ordered(model.duration.document()),
        }


def has_settled(objective: list[float], tolerance: float, steps: int) -> bool:
    """Whether the last gain was negligible. An objective near 0 counts as one nat for each step."""
    gain = objective[-1] - objective[-2] if objective[1:] else np.inf
    return bool(gain <= tolerance * max(abs(objective[-1]), steps))
