"""The requests. Bulk fields pass through untouched; the core reads each in one vectorised pass."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SkipValidation, WithJsonSchema, model_validator

from app.encoding.results import Arrays
from decoders import Options
from decoders.common.schema import Bulk, OptionalTable, Schema
from decoders.errors import REQUEST, StatepathError

ID_LENGTH = 256

Document = Annotated[
    Any,
    WithJsonSchema({"anyOf": [{"$ref": "#/components/schemas/ModelDocument"}, {"type": "null"}]}),
]
Observations = Annotated[Any, Bulk("string")]
AllowedStates = Annotated[
    dict[str, list[str | int]] | None,
    SkipValidation,
    Field(description='`{"step": [states]}`: hard limits on single steps; -1 is the last.'),
]
TranscriptEntries = Annotated[
    Any,
    Bulk("string", "null"),
    Field(
        description="States by name or index, or one string of one-character names. The path is "
        "these entries in order, each for one step or more. Not for streams."
    ),
]


class ModelRequest(Schema):
    """What every request that uses a model holds."""

    model: Document = Field(None, description="An inline model document. Or give `model_id`.")
    model_id: str | None = Field(None, description="The id of a registered model.")
    arrays: Arrays = Field(
        "json", description="The form of the response's arrays. A packed path holds indices."
    )

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if (self.model is None) == (self.model_id is None):
            raise ValueError("Give exactly one of 'model' and 'model_id'.")
        return self

    def arguments(self) -> dict[str, Any]:
        """The other fields that were given. The library takes them under the same names."""
        names = self.__pydantic_fields_set__ - {"model", "model_id", "arrays"}
        return {name: getattr(self, name) for name in names}


class SequenceFields(Schema):
    observations: Observations = Field(
        description="The sequence, in the form that the model's emission takes, or by column as "
        '`{"columns": {"name": values}}`. A null is missing.'
    )
    allowed_states: AllowedStates = None
    step_transitions: OptionalTable = Field(
        None,
        description="For first-order chains: (T-1)×Q×Q, in place of the model's `transitions`. "
        "Matrix t leads from step t to t+1.",
    )
    transcript: TranscriptEntries = None


class DecodeRequest(Options, SequenceFields, ModelRequest):
    """A model, a sequence, and what to find out about it."""


class BatchItem(SequenceFields):
    """One sequence of a batch."""

    id: str | int | None = Field(
        None, description=f"A label of up to {ID_LENGTH} characters, echoed in the result."
    )


class BatchRequest(Options, ModelRequest):
    """Many sequences under one model: either `sequences`, or padded `observations`."""

    # The core checks each item by itself, so that a bad one spoils no other.
    sequences: SkipValidation[list[BatchItem] | None] = Field(
        None, description="The sequences, of any lengths."
    )
    observations: OptionalTable = Field(None, description="B×T×…: sequences padded to one length.")
    mask: OptionalTable = Field(
        None, description="B×T, with `observations`. Steps at its zeros are removed."
    )


def item_ids(sequences: Any) -> Iterator[tuple[int, str | int | StatepathError]]:
    """The index and `id` of each sequence that has one; or the refusal of that id."""
    for n, item in enumerate(sequences if isinstance(sequences, list) else ()):
        match item.get("id") if isinstance(item, dict) else None:
            case None:
                pass
            case str(label) if len(label) <= ID_LENGTH:
                yield n, label
            case int(label) if not isinstance(label, bool) and abs(label) < 2**63:
                yield n, label
            case _:
                detail = f"Give an integer or up to {ID_LENGTH} characters as the id."
                yield n, REQUEST.at("sequences", n, "id").refuse(detail)


class StreamRequest(SequenceFields, ModelRequest):
    """The next observations of a stream. Steps count from the start of the stream."""

    step_transitions: OptionalTable = Field(
        None, description="For first-order chains: a Q×Q matrix into each new step but step 0."
    )
    cursor: str | None = Field(None, description="That of the previous answer; none at the start.")
    final: bool = Field(False, description="True on the last call, which settles every step.")
    max_lag: int | None = Field(
        None,
        ge=0,
        lt=2**31,
        description="Settle a step that falls further behind than this, as the best path has it.",
    )
    unknown_symbols: Annotated[Literal["error", "missing"], Options.model_fields["unknown_symbols"]]
    blank: str | int | None = Field(None, description="Not for streams.")


class SampleRequest(ModelRequest):
    """A model, and how much to draw from it."""

    length: int = Field(ge=0, lt=2**63, description="The number of steps.")
    seed: int | None = Field(None, ge=0, description="The same seed draws the same sequence.")
    columns: OptionalTable = Field(
        None, description='`{"name": values}` for what cannot be drawn: covariates, and `total`.'
    )
