"""Inputs that hold observations as the API takes them: JSON and JSON Lines."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
import polars as pl
from pydantic_core import from_json

from app.files.access import File, writing
from app.files.sources.gaps import Stretch
from app.files.sources.source import Item, KnownStates, Reading, Source, unnamed_columns
from decoders import InvalidModel, InvalidRequest, Model, load
from decoders.common.arrays import is_packed

JSON_EXPANSION = 50  # bytes of Python's objects for a character, at worst


def parse_json(file: File, text: str, first_line: int = 1) -> Any:
    with suppress(ValueError):
        return from_json(text)
    try:  # Only orjson tells the place of a fault, but it takes no NaN or Infinity.
        orjson.loads(re.sub("NaN|Infinity", lambda word: "1" * len(word[0]), text))
    except orjson.JSONDecodeError as error:
        cause = f"is not JSON: {error.msg} at column {error.colno}"
        raise file.error(cause, first_line + error.lineno - 1) from None
    raise file.error("is not JSON, or is nested too deeply", first_line)


def read_model(path: Path) -> Model:
    """From a document, or from a request or a response that holds one under `model`."""
    file = File.at(path)
    document = parse_json(file, file.text())
    if not isinstance(document, dict):
        raise file.error("is not a model document, which is a JSON object")
    try:
        return load(document["model"] if isinstance(document.get("model"), dict) else document)
    except InvalidModel as error:
        raise InvalidModel(f"{file.name}: {error}") from None


def write_model(path: Path, model: Model) -> None:
    with writing(path) as stream:
        stream.writelines([model.json, b"\n"])


class DocumentSource(Source):
    """Sequences that need no preparing. Each is its observations, or an object that holds them."""

    def __init__(self, file: File, values: dict[str, Any], format: str = "json") -> None:
        """`values` holds each sequence under its place in the file, or the only one under ""."""
        super().__init__(file)
        self.answer_format = format
        self.places = list(values)
        self.batch = "" not in values
        self.items = [
            value if isinstance(value, dict) and not is_packed(value) else {"observations": value}
            for value in values.values()
        ]
        self.ids = [item.get("id") for item in self.items]
        for i, id_ in enumerate(self.ids):
            if not (isinstance(id_, str | None) or (type(id_) is int and id_.bit_length() < 64)):
                raise self.located(
                    InvalidRequest("An id is a string or a 64-bit integer."), Stretch(i)
                )

    def sequences(self, reading: Reading) -> list[Item]:
        if reading.needs_names and not all(map(_is_keyed, self.items)):
            raise unnamed_columns(self.file)
        return [{k: v for k, v in item.items() if k != "labels"} for item in self.items]

    def labels(self, column: str | None) -> KnownStates | None:
        if column == "" or not any("labels" in item for item in self.items):
            return super().labels(column)
        lists = [item.get("labels") or [] for item in self.items]
        for i, labels in enumerate(lists):
            if not isinstance(labels, list):
                raise self.file.error(f"{self.place(i, None) or 'it'} has no list of labels")
            for step, label in enumerate(labels):
                if type(label) not in (str, int, type(None)):
                    fault = InvalidRequest("A label is a name, an index or null.", step=step)
                    raise self.located(fault, Stretch(i))
        names = [None if label is None else str(label) for labels in lists for label in labels]
        known = KnownStates(pl.Series(names, dtype=pl.String), list(map(len, lists)))
        return known if known.names.count() else None

    def place(self, sequence: int, step: int | None) -> str:
        return ", ".join(
            filter(None, [self.places[sequence], None if step is None else f"step {step}"])
        )


def _is_keyed(item: Item) -> bool:
    steps = item.get("observations")
    if isinstance(steps, list):
        return all(isinstance(step, dict | None) for step in steps)
    return isinstance(steps, dict) and not is_packed(steps)


def read_json(file: File, encoding: str) -> DocumentSource:
    """One sequence, or `{"sequences": […]}`. Of a whole request, the `model` is passed over."""
    document = parse_json(file, file.text(encoding, JSON_EXPANSION))
    if isinstance(document, dict):
        document.pop("model", None)
    match document:
        case {"sequences": [_, *_] as values, **others} if not others:
            return DocumentSource(file, numbered(values))
    return DocumentSource(file, {"": document})


def read_json_lines(file: File, encoding: str) -> DocumentSource:
    """One sequence on each line."""
    lines = enumerate(file.text(encoding, 4 * JSON_EXPANSION).split("\n"), 1)
    values = {f"line {n}": parse_json(file, line, n) for n, line in lines if line.strip()}
    if not values:
        raise file.error("is empty")
    return DocumentSource(file, values, "jsonl")


def numbered(sequences: Iterable[Any]) -> dict[str, Any]:
    return {f"sequence {i}": sequence for i, sequence in enumerate(sequences)}
