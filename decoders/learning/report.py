"""What a fit gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import Field

from decoders.common.arrays import Array
from decoders.common.schema import Schema
from decoders.model.model import Model

Method: TypeAlias = Literal["counting", "em", "lbfgs"]


class Occupancy(NamedTuple):
    """The number of each state's steps, and of its runs."""

    steps: Array
    runs: Array


class Learned(NamedTuple):
    """A learner's outcome. The other fields are those of `FitReport`."""

    parts: dict[str, Any]  # of the document: initial, transitions, emission and so on
    log_likelihood: float
    n_parameters: int
    objective: list[float]
    converged: bool
    occupancy: Occupancy | None = None  # by default that of the labels
    collapsed: Sequence[int] = ()
    scored_steps: list[int] | None = None  # by default all steps
    standard_errors: Callable[[], dict[str, Any] | None] | None = None  # called only if asked for


class StateCount(Schema):
    """One of the numbers of states that were compared. The fields are those of the report."""

    n_states: int = Field(description="Q.")
    converged: bool = Field(description="Whether the objective had stopped improving.")
    log_likelihood: float = Field(description="Under the model of this size.")
    n_parameters: int = Field(description="k, the number of free parameters.")
    aic: float | None = Field(description="Akaike's criterion, unless a state has collapsed.")
    bic: float | None = Field(description="The Bayesian one, unless a state has collapsed.")
    collapsed_states: list[str | int] = Field(description="The states that have collapsed.")


class FitReport(Schema):
    """How a fit went."""

    method: Method = Field(description="Counting, expectation-maximisation or L-BFGS.")
    converged: bool = Field(description="Whether the objective had stopped improving.")
    stopped_by_budget: bool = Field(
        description="Whether time ran out first. The model is then the best found so far."
    )
    iterations: int = Field(description="The number of values in `objective`.")
    objective: list[float] = Field(
        description="After each iteration: the log-likelihood plus the log prior, or minus the "
        "penalty. For EM, those of the start that was kept."
    )
    log_likelihood: float = Field(
        description="Under the fitted model: of labels and observations for counting, of the "
        "observations for EM, and of the labels given the observations for CRF kinds."
    )
    n_parameters: int = Field(description="k, the number of free parameters.")
    n_steps: int = Field(description="n, the steps of all sequences.")
    scored_steps: list[int] = Field(
        description="For each part of the emission, the steps that it scores: all but those where "
        "it lacks a covariate or a lag. Criteria compare only fits with equal counts."
    )
    aic: float | None = Field(
        description="Akaike's criterion, 2k − 2·log_likelihood. Lower is better. It is null where "
        "a state has collapsed."
    )
    bic: float | None = Field(description="The Bayesian one, k·ln n − 2·log_likelihood, likewise.")
    collapsed_states: list[str | int] = Field(
        description="The states that have shrunk onto a value which another state explains too. "
        "The likelihood then rests on the floor under their variance, and means little."
    )
    shares: list[float] | None = Field(
        description="Each state's share of the steps. It is null for a CRF with unknown labels."
    )
    mean_stays: list[float] | None = Field(
        description="The mean number of steps in each state's runs, likewise."
    )
    candidates: list[StateCount] | None = Field(
        None, description="Where `n_states` is a list: the figures of each."
    )
    standard_errors: dict[str, Any] | None = Field(
        None,
        description="If asked for, and time allowed: shaped like the document, with null for a "
        "parameter that is fixed, lies on its bound, or is left open by the data.",
    )


@dataclass(frozen=True)
class Fit:
    model: Model
    report: FitReport
