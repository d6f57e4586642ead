"""The responses. These classes only describe: `app/encoding` writes them straight from NumPy."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from app.encoding.problems import PROBLEMS
from decoders import FitReport, ModelDocument
from decoders.common.schema import PackedArray


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


def optional(description: str) -> Any:
    """A field that is left out where it does not apply."""
    return Field(None, description=description)


State = str | int
Score = float | None


class ProblemDetails(Shape):
    """An error (RFC 9457)."""

    type: str = Field(description="The kind of error, as a URI.")
    status: int = Field(description="The HTTP status.")
    title: str = Field(description="The kind of error, in words.")
    code: str = Field(
        description="The kind of error, for programs.", json_schema_extra={"enum": [*PROBLEMS]}
    )
    detail: str = Field(description="What is wrong, and what to change.")
    pointer: str = optional("The place in the request, as a JSON pointer.")
    step: int = optional("The step of the sequence.")


class Span(Shape):
    start: int = Field(description="Its first step.")
    end: int = Field(description="The step after its last.")
    probability: float = optional("With `confidence`: that it occurs with exactly these bounds.")


class SegmentSpan(Span):
    """A stay in one state."""

    state: State = Field(description="The state.")


class EntitySpan(Span):
    """A run of tags that belong together under the model's `tag_scheme`."""

    label: str = Field(description="The tags' label, without their letter.")


Path = list[State] | PackedArray
Table = list[list[float]] | PackedArray


class AlternativePath(Shape):
    """One of the best paths."""

    path: Path = Field(description="A state for each step.")
    score: float = Field(description="Its score.")
    segments: list[SegmentSpan] = optional("For semi-Markov kinds: its division into segments.")


class Decoded(Shape):
    path: Path = Field(description="A state for each step: names, or indices if none or packed.")
    score: Score = Field(
        description="The logarithm of the product of all factors along the path; null if it is 0."
    )
    feasible: bool = optional("For `posterior`: whether its path is possible under the model.")
    missing_covariates: int = optional(
        "With `transition_covariates`: the steps at which one was missing, and took its centre."
    )
    step_scores: list[Score] | PackedArray = optional("T running totals; the last equals `score`.")
    backpointers: list[list[int]] | list[list[list[int]]] | PackedArray | None = optional(
        "T×Q: each cell's best predecessor, or -1. T×Q×Q for second-order models. "
        "Null for algorithms other than `viterbi`."
    )
    durations: list[list[int]] | PackedArray | None = optional(
        "With `backpointers`, for semi-Markov kinds: the length of each cell's best segment."
    )
    trellis: list[list[Score]] | list[list[list[Score]]] | PackedArray | None = optional(
        "The best score that ends in each cell. Null for algorithms other than `viterbi`."
    )
    terms: list[list[list[Score]]] | list[list[list[list[Score]]]] | PackedArray | None = optional(
        "For each cell of `trellis`: the transition, emission and duration that it adds to its "
        "predecessor's score, and `final`. Null for algorithms other than `viterbi`."
    )
    segments: list[SegmentSpan] = optional("Runs; for semi-Markov kinds, the decoded segments.")
    entities: list[EntitySpan] = optional("The entities that the path's tags mark.")
    log_likelihood: float = optional("The logarithm of the sum over all paths.")
    marginals: Table = optional("T×Q: P(state at t, given the whole sequence).")
    filtered: Table = optional("T×Q: P(state at t, given steps 0…t).")
    confidence: list[float] | PackedArray = optional("T marginals of the chosen states.")
    path_probability: float = optional("With `confidence`: the probability of the whole path.")
    step_log_likelihoods: list[Score] | PackedArray = optional(
        "T values: ln p(step t, given earlier ones)."
    )
    predicted: list[list[Score]] | PackedArray = optional(
        "T×N: each numeric feature's mean given the earlier steps, or null."
    )
    residuals: list[list[Score]] | PackedArray = optional(
        "T×N: the normal quantile of each value under that prediction, or null."
    )
    alternatives: list[AlternativePath] = optional("With `n_best`: the best paths, best first.")


class AboutModel(Shape):
    model_id: str = optional("The id that was sent.")
    model_digest: str = Field(description="The digest of the model that answered.")
    states: list[str] = optional("The states' names, in the order of their indices.")


Algorithm = Annotated[str, Field(description="The algorithm that chose the path.")]
ItemId = Annotated[str | int, optional("The sequence's `id`, if it had one.")]


class DecodeResponse(Decoded, AboutModel):
    """A path, its score, and the parts that `include` asked for."""

    algorithm: Algorithm


class BatchSuccess(Decoded):
    """A sequence that was decoded."""

    id: ItemId


class BatchFailure(Shape):
    """A sequence that was refused."""

    id: ItemId
    error: ProblemDetails = Field(description="Why.")


class BatchResponse(AboutModel):
    """An answer for each sequence."""

    algorithm: Algorithm
    results: list[BatchSuccess | BatchFailure] = Field(description="In the request's order.")


class StreamResponse(AboutModel):
    """What is known of a stream's path so far."""

    offset: int = Field(description="The step at which `settled` begins.")
    settled: Path = Field(description="States that will not be revised.")
    tentative: Path = Field(description="The best guess for the steps after those.")
    cursor: str | None = Field(description="Send it with the next call. Null after the last.")


class SampleResponse(AboutModel):
    """A sequence drawn from the model."""

    path: Path = Field(description="The state of each step.")
    observations: list[Any] | PackedArray | dict[str, dict[str, list[Any] | PackedArray]] = Field(
        description='What each step emitted, ready for `/decode`; for a table, `{"columns": …}`.'
    )


class FitResponse(Shape):
    """A fitted model."""

    model: ModelDocument = Field(description="Its document, ready for `/models` or `/decode`.")
    report: FitReport = Field(description="How the fit went.")


class Registration(Shape):
    """Where a model is registered."""

    id: str = Field(description="Send it as `model_id`.")
    digest: str = Field(description="The digest of its content, and its `ETag`.")


class ModelSummary(Registration):
    """A registered model."""

    kind: str = Field(description="Its kind.")
    n_states: int = Field(description="Its number of states.")
    bytes: int = Field(description="The size of its document.")


class ModelPage(Shape):
    """A page of the registered models."""

    models: list[ModelSummary] = Field(description="In the order of their ids.")
    next: str | None = Field(description="Send it as `after` for the next page. Null on the last.")


class Liveness(Shape):
    """The worker answers."""

    status: Literal["live"] = Field(description="Always `live`.")


class Readiness(Shape):
    """The worker can decode."""

    status: Literal["ready"] = Field(description="Always `ready`.")
    store: Literal["available", "unavailable"] = Field(description="Whether the database answers.")
