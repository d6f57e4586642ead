"""What a fit gives back."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import Field

from decoders.common.schema import Schema
from decoders.model.model import Model

Method: TypeAlias = Literal["counting", "em", "lbfgs"]


class Learned(NamedTuple):
    """A learner's outcome. The other fields are those of `FitReport`."""

    parts: dict[str, Any]  # of the document: initial, transitions, emission and so on
    log_likelihood: float
    n_parameters: int
    objective: list[float]
    converged: bool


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
    aic: float = Field(description="Akaike's criterion, 2k − 2·log_likelihood. Lower is better.")
    bic: float = Field(description="The Bayesian one, k·ln n − 2·log_likelihood. Lower is better.")


@dataclass(frozen=True)
class Fit:
    model: Model
    report: FitReport
