"""What the routes for files give. These classes only describe."""

from typing import Annotated, Any

from pydantic import Field

from app.server.schemas.responses import FitResponse, Shape

Notes = Annotated[list[str], Field(description="What the command line would say of the file.")]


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
