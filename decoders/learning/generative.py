"""What counting and EM share: the parameters of an `hmm` or `hsmm`, and their estimators."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.common.cost import Cost
from decoders.common.limits import GENEROUS
from decoders.errors import Unsupported
from decoders.factors.emission_scores import EmissionScores
from decoders.learning.budget import Budget
from decoders.learning.chain_regression import RegressedChain
from decoders.learning.chains import PSEUDOCOUNT, Chain, ChainEstimator, StationaryChain
from decoders.learning.corpus import Corpus
from decoders.learning.durations import DurationLaw, weighed
from decoders.learning.kernels.small_fits import work_cells
from decoders.learning.request import FitRequest
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.covariate_fitting import FittedCovariates
from decoders.model.emissions.estimation import FitContext, Free, Path, Responsibilities
from decoders.model.families import FAMILIES
from decoders.model.families.fitting import estimator_for
from decoders.model.tables.reader import Reader
from decoders.model.tagging import Tags

LONGEST = 1000  # the highest D that is chosen unasked
BYTES_PER_PARAMETER = 160  # in the copies that an estimate makes, and as text
SMALL_CELLS, FEW_STATES = 2**14, 16  # up to this T·Q and Q, the small kernels are quickest
SMALL_STEPS = 2**12  # and up to this T, where a fixed chain could have time in the lanes
# Starts run side by side at half that size, if one start's emission costs no more than this.
SMALL_COST = Cost(operations=10**8, bytes=2**22)
REPEATED = 0.75  # a constant state repeats its last value at this share of its steps, or more
COMMON = 0.05  # and has at least this share of all steps

Fields = dict[str, Any]  # part of a model's document, with its tables as arrays
Held = Mapping[Path, Bools]  # the entries of those tables that `fixed` keeps


class Parameters(NamedTuple):
    """Those of S starts side by side. State j of start s is the emission's state j·S + s."""

    chain: Chain
    emission: Scorer
    duration: DurationLaw | None = None  # only for a single start

    @property
    def n_starts(self) -> int:
        return len(self.chain.initial)


class GenerativeFit:
    """One fit: its data, and the estimators of the chain and of the emission."""

    def __init__(self, request: FitRequest, corpus: Corpus, budget: Budget) -> None:
        self.request, self.corpus, self.budget = request, corpus, budget
        self.n_states = q = corpus.states.size
        given, start = request.pseudocount, request.start
        self.pseudocount = PSEUDOCOUNT if given is None else given
        self.cost, self.parameter_bytes = Cost(), 0  # of one start
        self.reserve(q * q)
        self.tags = Tags(request.tag_scheme, corpus.states.names) if request.tag_scheme else None
        self.final: Floats = np.ones(q)
        if start:
            self.final = np.exp(start.factors.end - max(start.factors.end.max(), 0))
        elif self.tags:
            self.final = self.tags.may_end.astype(float)
        context = FitContext(
            options=request.emission,
            states=corpus.states,
            sequences=corpus.observations,
            labels=corpus.labels if corpus.labelled and not start else None,
            pseudocount=self.pseudocount,
            by_default=given is None,
            seed=request.seed,
            start=start and start.emission,
            reserve=self.reserve,
            out_of_time=budget.spent,
            admit_work=lambda operations: self._admit(Cost(operations)),
            reserve_steps=lambda cells: self._admit(Cost(bytes=16 * cells * corpus.steps)),
        )
        self.estimator, covariates = estimator_for(context, request.transition_covariates)
        self.chain = self._chain_estimator(covariates)
        short = corpus.steps <= SMALL_STEPS or covariates is not None
        self.small = short and q <= FEW_STATES and corpus.steps * q <= SMALL_CELLS
        if self.small:
            budget.admit(Cost(bytes=8 * work_cells(corpus.longest, q)))
            self._admit(Cost(bytes=40 * self.chain.covariates.shape[1] * q * q))  # A and ξ by step

    @property
    def side_by_side(self) -> bool:
        """Whether several starts are best run as one."""
        quick = self.cost.operations <= SMALL_COST.operations
        light = self.cost.bytes <= SMALL_COST.bytes
        short = 2 * self.corpus.steps * self.n_states <= SMALL_CELLS
        return self.small and short and quick and light and self.estimator.learns

    def _chain_estimator(self, named: FittedCovariates | None) -> ChainEstimator:
        q, pseudocount = self.n_states, self.request.pseudocount
        if self.request.initial and named:
            detail = "Remove 'initial': transitions with covariates have no stationary law."
            raise Unsupported(detail, path=("initial",))
        if self.request.initial:
            self.budget.admit(Cost(100 * q**3))
            return StationaryChain(q, self.tags, pseudocount)
        if named is None:
            return ChainEstimator(q, self.tags, pseudocount)
        steps, size = self.corpus.steps, q * (1 + len(named.design.values))  # of a row's regression
        self.reserve(q * size**2)
        self.budget.admit(Cost(20 * q * size**2 * (steps + size), 32 * steps * size))
        return RegressedChain(self.corpus, self.tags, pseudocount, named)

    def _admit(self, cost: Cost) -> None:
        self.budget.admit(cost)
        self.cost += cost

    def reserve(self, parameters: int) -> None:
        self.budget.limits.check("model_bytes", 8 * parameters, "This model's bytes would reach")
        self._admit(Cost(bytes=BYTES_PER_PARAMETER * parameters))
        self.parameter_bytes += 48 * parameters

    def longest(self, wanted: float) -> int:
        """D: the one asked for, or else `wanted` within the limits."""
        asked = self.request.duration and self.request.duration.max
        longest = asked or int(min(wanted, LONGEST, self.budget.limits.duration))
        self.budget.limits.check("duration", longest, "The longest duration is")
        self.reserve(4 * (self.n_states + 16) * longest)
        self.budget.admit(Cost(10_000 * self.n_states * longest))  # a round of fitting their law
        return longest

    @property
    def law_type(self) -> str:
        return self.request.duration.type if self.request.duration else "table"

    def scores(self, model: Parameters) -> EmissionScores:
        """The emission's scores, in which a label forbids all other states at its step."""
        labels, width = self.corpus.labels, self.n_states * model.n_starts
        scores = EmissionScores(self.estimator.data, model.emission.score, width, self.corpus.steps)
        if labels is None:
            scores.score_lanes = None if model.emission.tabulated else model.emission.score_lanes
            return scores

        def labelled(steps: range, table: Floats) -> Floats:
            known = labels[steps.start : steps.stop, None]
            table[(known >= 0) & (known != np.arange(width) // model.n_starts)] = -np.inf
            return table

        return scores.changed(labelled, width)

    def log_prior(self, model: Parameters, length_prior: Floats | None) -> Floats | float:
        """For each start."""
        total = self.chain.log_prior(model.chain)
        emission = self.estimator.log_prior(model.emission)
        if isinstance(emission, np.ndarray):
            total = total + emission.reshape(self.n_states, -1).sum(axis=0)
        if model.duration and length_prior is not None:
            total = total + weighed(length_prior, model.duration.table).sum()
        return total

    def settled(self, objectives: list[list[float]], tolerance: float) -> bool:
        """Whether each start's last gain is negligible. An objective near 0 counts a nat a step."""
        return len(objectives) > 1 and all(
            after - before <= tolerance * max(abs(after), self.corpus.steps)
            for before, after in zip(*objectives[-2:], strict=True)
        )

    def collapsed(self, gamma: Responsibilities, scorer: Scorer) -> Bools:
        """Q×S: the states that rest on a variance's floor, but for those that really are so narrow.

        A machine that is switched off is such a one, even where the other states come near 0: it
        holds one value for runs of steps, and they do not. So is a lasting state whose value keeps
        flickering, as a quiet level does in whole numbers.
        """
        found, points = self.estimator.collapsed(gamma, scorer), self.estimator.points
        if found.any() and points is not None:
            repeated = np.vstack([np.full(points.shape[1], np.nan), np.diff(points, axis=0)])
            steps, repeats, _ = gamma.moments(np.where(np.isnan(repeated), np.nan, repeated == 0))
            all_steps, all_repeats = gamma.pooled(steps), gamma.pooled(repeats)
            holds, common = repeats >= REPEATED * steps, steps >= COMMON * all_steps
            others_move = all_repeats - repeats < (1 - REPEATED) * (all_steps - steps)
            constant = (holds & common & others_move).any(axis=1)
            quiet = (~holds & common).all(axis=1) & (gamma.stays() >= REPEATED * gamma.totals())
            found = found & ~constant & ~quiet
        return found.reshape(self.n_states, -1)

    def free(self, model: Parameters, held: Held) -> list[Free]:
        """The fields that are estimated, by their paths in the document."""
        fields = self.chain.free(model.chain)
        fields += [field.within("emission") for field in self.estimator.free(model.emission)]
        if law := model.duration:
            for name, values in law.fields.items():
                fields.append(Free.each(("duration", name), values, simplex=law.type == "table"))
        return [one.only(~held[one.path]) if one.path in held else one for one in fields]

    def count(self, model: Parameters, held: Held) -> int:
        """The number of free parameters. With a starting model, give that: its zeros are none."""
        fields = self.free(model, held)
        return sum((one.without_zeros() if self.request.start else one).size() for one in fields)

    def fields(self, model: Parameters) -> Fields:
        """A single start's part of the document."""
        return self.chain.document(model.chain) | {
            "emission": self._emission_fields(model.emission),
            "duration": model.duration and model.duration.document(),
        }

    def _emission_fields(self, scorer: Scorer) -> Fields:
        return {"type": scorer.type} | self.estimator.document(scorer)

    def scorer_of(self, fields: Fields) -> Scorer:
        """The scorer that an emission's fields describe."""
        reader = Reader(self.corpus.states, generative=True, normalize=False, limits=GENEROUS)
        return FAMILIES[fields["type"]].model_validate(fields).prepare(reader)

    def selected(self, model: Parameters, start: int, order: Ints | None = None) -> Parameters:
        """One of the starts that ran side by side, with its states in this order."""
        order = np.arange(self.n_states) if order is None else order
        initial, *tables = model.chain.of_start(start)
        chain = Chain(initial[:, order], *(table[:, order[:, None], order] for table in tables))
        fields = _of_states(self._emission_fields(model.emission), order * model.n_starts + start)
        if law := model.duration:
            law = DurationLaw(law.type, _of_states(law.fields, order), law.table[order])
        return Parameters(chain, self.scorer_of(fields), law)


def _of_states(fields: Any, states: Ints) -> Any:
    """Fields whose arrays have the states as their first axis, for these states alone."""
    if isinstance(fields, dict):
        return {name: _of_states(value, states) for name, value in fields.items()}
    if isinstance(fields, list) and fields and isinstance(fields[0], dict):
        return [_of_states(part, states) for part in fields]
    return fields[states] if isinstance(fields, np.ndarray) else fields
