"""What the routes for files take and give. These classes only describe."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from app.files.jobs import MEDIA
from app.files.query import query_schema
from app.registry import ID_PATTERN
from app.server.schemas.responses import FitResponse, Shape

NOTES_HEADER = "Statepath-Notes"

WEEK = "day,seaweed\nMon,soggy\nTue,\nWed,dry\n"
BINARY = {"type": "string", "format": "binary"}
PARTS = {
    "file": BINARY | {"description": "The data, in any format that the command line reads."},
    "model": BINARY | {"description": "A model's document, or a request that holds one."},
}

Notes = Annotated[list[str], Field(description="What the command line would say of the file.")]


@dataclass(frozen=True)
class ReadOptions:
    """Which of a file's sequences to read."""

    number: Annotated[int, "Which of the sequences, from 0."] = 0


class ColumnPreview(Shape):
    """A column of a table."""

    name: str = Field(description="Its heading.")
    family: str | None = Field(description="The emission that suits its values, if any does.")
    families: list[str] = Field(description="Every emission that its values allow.")
    distinct: int = Field(description="The number of different values in it.")
    place: bool = Field(description="Whether it tells a row's place, as a date or a counter does.")
    like_id: bool = Field(description="Whether it seems to tell sequences apart.")
    cells: list[str | None] = Field(description="Its first cells.")


class PreviewResponse(Shape):
    """A first look at a file."""

    format: str = Field(description="The format that it was read in.")
    rows: int | None = Field(description="For a table, the number of its rows.")
    columns: list[ColumnPreview] = Field(description="For a table, its columns.")
    notes: Notes


class ReadResponse(Shape):
    """One sequence of a file."""

    names: list[str] = Field(description="The id of each sequence, or its place in the file.")
    fields: dict[str, Any] = Field(description="Those of a `/decode` request, but for the model.")
    times: list[str | None] | None = Field(description="Each step's time, if the file has a clock.")
    whole: bool = Field(description="Whether the sequence's steps are all the rows of the file.")
    suffix: str = Field(description="The ending that suits the decoded file.")
    notes: Notes


class StateLaws(Shape):
    """The states' laws of one column, beside its values."""

    name: str = Field(description="The column.")
    edges: list[float] | None = Field(None, description="For numbers: those of the bins.")
    levels: list[Any] | None = Field(None, description="For symbols: the symbols.")
    data: list[float] = Field(description="The data's density in each bin, or share of each level.")
    states: list[list[float | None]] = Field(
        description="For each state: its own density or mass, times its share of the steps."
    )
    centred: bool = Field(description="Whether it has covariates, which are held at their centres.")


class FileFitResponse(FitResponse):
    """A model that was fitted to a file."""

    laws: list[StateLaws] = Field(description="For each observed column that has a law.")
    notes: Notes


FILE_ANSWER = {
    "responses": {
        "200": {
            "description": "The file with its states, or what `to` asks for.",
            "headers": {
                NOTES_HEADER: {
                    "description": "The notes on the file, if there are any, as a JSON list.",
                    "schema": {"type": "string"},
                }
            },
            "content": {media.partition(";")[0]: {"schema": {}} for media, _ in MEDIA.values()},
        }
    }
}


def takes_file(*groups: type) -> dict[str, Any]:
    """The `openapi_extra` of a route under a model's id, whose body is a file."""
    model_id = {"name": "id", "in": "path", "required": True, "description": "The model's id."}
    model_id |= {"schema": {"type": "string", "pattern": ID_PATTERN}, "example": "weather"}
    content = {
        "text/csv": {"schema": {"type": "string"}, "examples": {"a week": {"value": WEEK}}},
        "application/octet-stream": {"schema": BINARY},
    }
    body = {"required": True, "content": content}
    return {"parameters": [model_id, *_parameters(groups)], "requestBody": body}


def takes_form(fields: tuple[str, ...], *groups: type) -> dict[str, Any]:
    """The `openapi_extra` of a route whose body is a form with these fields."""
    schema = {"type": "object", "properties": {f: PARTS[f] for f in fields}, "required": [*fields]}
    body = {"required": True, "content": {"multipart/form-data": {"schema": schema}}}
    return {"parameters": _parameters(groups), "requestBody": body}


def _parameters(groups: tuple[type, ...]) -> list[dict[str, Any]]:
    options = query_schema(*groups).model_json_schema()["properties"]
    return [
        {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
        for name, schema in options.items()
    ]
