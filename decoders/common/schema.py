"""The base of every schema, and validation that speaks in our errors."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    NonNegativeInt,
    StrictStr,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema, ErrorDetails, PydanticCustomError

from decoders.errors import InvalidRequest, Place, StatepathError, hint, no_field, quoted

PACKED_TYPES = (
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
)


class PackedArray(BaseModel):
    """An array as bytes, which cost far less to read and write than lists."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    dtype: str = Field(
        description="NumPy's name for the number type.", json_schema_extra={"enum": [*PACKED_TYPES]}
    )
    shape: list[NonNegativeInt] = Field(description="The length of each axis.")
    base64: str = Field(description="The numbers, little-endian and row-major.")


class Bulk:
    """Marks a field that may be huge: `Annotated[Any, Bulk()]`.

    Pydantic passes it through, to be read in one vectorised pass. OpenAPI shows a list, a keyed
    object, a packed array, or one of the `other` JSON types.
    """

    def __init__(self, *other: str) -> None:
        self.other = other

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        packed = handler(TypeAdapter(list[PackedArray]).core_schema)["items"]
        keyed = {"type": "object", "additionalProperties": True}
        forms = [{"type": "array", "items": {}}, packed, keyed]
        return {"anyOf": forms + [{"type": name} for name in self.other]}


def _ordered(names: Any) -> Any:
    if isinstance(names, set | frozenset):
        raise ValueError("Give the names as a list, in the order of the tables; a set has none.")
    return names


Table = Annotated[Any, Bulk()]
OptionalTable = Annotated[Any, Bulk("null")]
Names = Annotated[
    list[StrictStr], Field(strict=False, fail_fast=True, min_length=1), BeforeValidator(_ordered)
]


class Schema(BaseModel):
    """Strict and immutable; an unknown field is refused with the nearest valid name."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _read_fields(cls, data: Any) -> Any:
        """Refuse unknown fields, and take NumPy's scalars, such as `labels.max()`, as Python's."""
        fields = cls.__pydantic_fields__
        if not isinstance(data, dict):
            return data
        if not data.keys() <= fields.keys():
            name = next(key for key in data if key not in fields)
            detail = no_field(name, fields)
            raise PydanticCustomError("unknown", "unknown", {"field": str(name), "detail": detail})
        return {name: v.item() if isinstance(v, np.generic) else v for name, v in data.items()}

    def tables(self) -> Iterator[Any]:
        """The values given for its `Bulk` fields."""
        values = (getattr(self, name) for name in _bulk_fields(type(self)))
        return (value for value in values if value is not None)


@cache
def _bulk_fields(schema: type[Schema]) -> list[str]:
    fields = schema.model_fields.items()
    return [name for name, field in fields if any(isinstance(m, Bulk) for m in field.metadata)]


S = TypeVar("S", bound=BaseModel)


def parse(schema: type[S], data: object, error: type[StatepathError] = InvalidRequest) -> S:
    """Validate `data`, raising `error` for its first fault."""
    try:
        return schema.model_validate(data)
    except ValidationError as faults:
        raise _explain(faults.errors(include_url=False)[0], data, error) from None


def _explain(fault: ErrorDetails, data: object, error: type[StatepathError]) -> StatepathError:
    place = Place(error, _path_in(data, fault["loc"]))
    context, given = fault.get("ctx", {}), fault["input"]
    field = next((part for part in reversed(place.path) if isinstance(part, str)), "the input")
    match fault["type"]:
        case "unknown":
            return place.at(context["field"]).refuse(context["detail"])
        case "missing":
            name = fault["loc"][-1]
            return place.at(name).refuse(f"Add the required field {quoted(name)}.")
        case "union_tag_invalid":
            known = context["expected_tags"].replace("'", "").split(", ")
            name = given["type"]
            return place.at("type").refuse(f"There is no type {quoted(name)}; {hint(name, known)}")
        case "union_tag_not_found":
            return place.at("type").refuse("Add the required field 'type'.")
        case "less_than_equal":  # pydantic would write out all the digits of 1e100
            return place.refuse(
                f"Give {field} as at most {context['le']:.12g}, not {quoted(given)}."
            )
        case "too_short":
            return place.refuse(f"Give a list of {context['min_length']} or more for {field}.")
        case "value_error":
            return place.refuse(str(context["error"]))
        case "model_type" | "model_attributes_type":
            return place.refuse(f"Give an object for {field[:40]}, not {quoted(given)}.")
        case _:
            return place.refuse(f"{field[:40]}: {fault['msg']}; got {quoted(given)}.")


def _path_in(data: Any, location: tuple[str | int, ...]) -> tuple[str | int, ...]:
    """The parts of pydantic's location that lead into `data`, without its names of union arms."""
    path, in_arm = [], False
    for part in location:
        if isinstance(data, dict) and not in_arm and data.get("type") is not None:
            in_arm = isinstance(data["type"], str) and data["type"] == part
            if in_arm:
                continue
        keyed = isinstance(data, dict) and part in data
        if keyed or (isinstance(data, list | tuple) and isinstance(part, int)):
            path.append(part)
            data, in_arm = data[part], False
    return tuple(path)
