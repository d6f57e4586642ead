"""What `fit` is asked for, as the library, the service and OpenAPI all see it."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from decoders.common.schema import Bulk, Names, Schema
from decoders.errors import quoted
from decoders.factors.durations import Censoring
from decoders.model.document import Kind
from decoders.model.emissions.estimation import EmissionOptions
from decoders.model.families import FAMILIES, PART_FAMILIES
from decoders.model.observations.covariates import CovariateNames
from decoders.model.tagging import Scheme

HUGE = 2**31
RESTARTS = 10
MOST_CANDIDATES = 64

if TYPE_CHECKING:
    Family = str
    PartFamily = str
else:
    Family, PartFamily = Literal[*FAMILIES], Literal[*PART_FAMILIES]


class PartRequest(EmissionOptions):
    """One part of an `independent` emission. It names its `features`."""

    type: PartFamily = Field(description="The part's family.")


class EmissionRequest(EmissionOptions):
    """The emission family to fit, with its names if it has any."""

    type: Family = Field(
        description="The emission family. CRF kinds take `linear` or `log_scores`."
    )
    parts: list[PartRequest] | None = Field(
        None, strict=False, fail_fast=True, min_length=1, description="For `independent`."
    )


class DurationRequest(Schema):
    """The duration law to fit."""

    type: Literal["table", "poisson", "negative_binomial", "gamma", "gaussian"] = Field(
        "table", description="The law. `semi_crf` takes only `table`."
    )
    max: int | None = Field(
        None,
        ge=1,
        lt=HUGE,
        description="D, the longest segment; a longer run is several segments of one state. "
        "By default it is chosen from the sequences.",
    )


class TrainingSequence(Schema):
    """One sequence to learn from."""

    observations: Annotated[Any, Bulk("string")] = Field(description="As for decoding.")
    labels: Annotated[Any, Bulk("string", "null")] = Field(
        None,
        description="The true state of each step: names or indices, or one string where each "
        "state is a character. null marks an unknown step, which is summed over.",
    )


def _state_counts(given: Any) -> Any:
    """A number of states, or a list of them from any sequence, such as a range."""
    many = isinstance(given, list | tuple | range | np.ndarray)
    if many and not 1 <= len(given) <= MOST_CANDIDATES:
        raise ValueError(f"Give from 1 to {MOST_CANDIDATES} numbers of states to compare.")
    counts = [n.item() if isinstance(n, np.generic) else n for n in (given if many else [given])]
    for count in counts:
        if type(count) is not int or not 1 <= count < HUGE:
            raise ValueError(f"Give a number of states from 1 up, not {quoted(count)}.")
    return list(dict.fromkeys(counts)) if many else given


StateCounts = Annotated[int | list[int], BeforeValidator(_state_counts)]


class FitRequest(Schema):
    """With labels, `hmm` and `hsmm` are counted, and CRF kinds trained by L-BFGS.

    Without labels, or with only some, `hmm` and `hsmm` are fitted by expectation-maximisation (EM).
    """

    kind: Kind = Field(description="The kind of model.")
    emission: EmissionRequest = Field(description="How each state scores an observation.")
    sequences: list[TrainingSequence] = Field(
        strict=False, fail_fast=True, min_length=1, description="The data to learn from."
    )
    states: Names | None = Field(
        None, description="The states' names, in order. By default the labels that occur, sorted."
    )
    n_states: StateCounts | None = Field(
        None,
        description="Q, where neither `states` nor the labels tell it. Without labels it may be a "
        "list: each is fitted, and the one with the lowest BIC is returned.",
    )
    initial: Literal["stationary"] | None = Field(
        None,
        description="For an `hmm`: `stationary` makes the first state follow the transitions' own "
        "stationary law, which takes no parameters.",
    )
    transition_covariates: CovariateNames | None = Field(
        None,
        description="For an `hmm`: the columns that the transitions depend on, as `water` or "
        "`payoff[-1]`. A text column stands for all its levels.",
    )
    duration: DurationRequest | None = Field(
        None, description="For semi-Markov kinds: the duration law and the longest segment."
    )
    censoring: Censoring = Field(
        "none", description="For semi-Markov kinds: which ends of a recording may cut a segment."
    )
    tag_scheme: Scheme | None = Field(
        None, description="Read the states as tags. The labels must be well formed under it."
    )
    description: str | None = Field(None, description="Free text for the model's document.")
    pseudocount: float | None = Field(
        None,
        ge=0,
        le=1e100,
        description="For `hmm` and `hsmm`: added to every count; 0 gives plain maximum likelihood. "
        "By default smoothing is light, but nothing unseen is impossible.",
    )
    l1: float | None = Field(
        None,
        ge=0,
        le=1e12,
        description="For CRF kinds: a penalty of this times the sum of the weights' sizes, which "
        "sets many to 0. Those are left out of the model. By default 0.",
    )
    l2: float | None = Field(
        None,
        ge=0,
        le=1e12,
        description="For CRF kinds: the penalty is this times the sum of the squared weights, "
        "so it is 1/2σ² for a Gaussian prior. By default 1.",
    )
    start: Annotated[Any, Bulk("null")] = Field(
        None,
        description="For EM and CRF kinds: a model to go on from. What it forbids stays forbidden, "
        "and its probabilities are normalised.",
    )
    fixed: Names | None = Field(
        None,
        description="For EM: JSON pointers to what is kept as `start` has it, such as "
        "`/transitions` or `/emission/means/0`.",
    )
    restarts: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="For EM: the number of starts, of which the best is kept. By default 10.",
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds the random starts, so a fit repeats.")
    max_iterations: int = Field(1000, ge=1, le=10**6, description="The most for one start.")
    tolerance: float | None = Field(
        None,
        ge=0,
        le=1,
        description="A fit has converged once an iteration improves the objective by less than "
        "this share of it. By default each method takes what suits it.",
    )
    standard_errors: bool = Field(
        False,
        description="For an `hmm` of up to 200 parameters: report their standard errors, from the "
        "observed information.",
    )

    @property
    def size(self) -> int | None:
        """Q, where `n_states` is a single number."""
        return None if isinstance(self.n_states, list) else self.n_states

    @property
    def n_restarts(self) -> int:
        return 1 if self.start else self.restarts or RESTARTS

    @property
    def generative(self) -> bool:
        return self.kind in ("hmm", "hsmm")

    @property
    def semi_markov(self) -> bool:
        return self.kind in ("hsmm", "semi_crf")
