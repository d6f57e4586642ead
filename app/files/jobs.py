"""Reading, fitting and decoding a file that is in memory, by the code of the command line."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import decoders
from app.files.access import File
from app.files.decoding import FileDecoder
from app.files.fitting.laws import laws
from app.files.fitting.training import Examples
from app.files.options import DecodeOptions, FitOptions, Layout
from app.files.sources.columns import in_blocks, is_like_id, is_place
from app.files.sources.formats import format_of, open_source
from app.files.sources.gaps import Stretch
from app.files.sources.rows import TableSource
from app.files.sources.source import Source
from app.files.tables.numbers import are_flags, plain, roughly
from app.files.tables.table import Table, as_text
from decoders import Fit, Model
from decoders.api import cost
from decoders.common.cost import Cost
from decoders.model.families import FAMILIES

PREVIEW_ROWS = 8
MOST_LEVELS = 100
NAME_BYTES = 256  # for the name of a sequence or a time, as a string and in the answer

# The media type and the ending of each format of an answer.
MEDIA = {
    "csv": ("text/csv; charset=utf-8", ".csv"),
    "tsv": ("text/tab-separated-values; charset=utf-8", ".tsv"),
    "conll": ("text/plain; charset=utf-8", ".conll"),
    "bed": ("text/plain; charset=utf-8", ".bed"),
    "json": ("application/json", ".json"),
    "jsonl": ("application/jsonl", ".jsonl"),
    "npy": ("application/octet-stream", ".npy"),
    "parquet": ("application/vnd.apache.parquet", ".parquet"),
    "arrow": ("application/vnd.apache.arrow.file", ".arrow"),
    "xlsx": ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".xlsx"),
}


class FileAnswer(NamedTuple):
    pieces: list[bytes]
    media_type: str
    suffix: str
    notes: list[str]


class FileFit(NamedTuple):
    fit: Fit
    notes: list[str]
    laws: Callable[[], list[dict[str, Any]]]  # each state's law over the data, for each column


def decode_file(file: File, model: Model, layout: Layout, options: DecodeOptions) -> FileAnswer:
    """The bytes that `statepath decode` writes. It takes one thread."""
    decoder = FileDecoder(model, options, layout, threads=1)
    data = open_source(file, layout)
    decoder.answer(data, options.to, stream := io.BytesIO())
    return FileAnswer([stream.getvalue()], *MEDIA[_answer_format(data, options)], file.notes)


def read_file(
    file: File, model: Model, layout: Layout, options: DecodeOptions, number: int
) -> dict[str, Any]:
    """One of the sequences that `decode_file` decodes, as `fields` of `/decode`, and what a chart
    of it needs: the `names` of them all, and its steps' `times`."""
    decoder, data = FileDecoder(model, options, layout), open_source(file, layout)
    sequences = data.sequences(decoder.reading)
    stretches = data.stretches(range(len(sequences)))
    if not 0 <= number < len(stretches):
        raise file.error(f"has no sequence {number}, but {len(stretches):,} that count from 0")
    stretch = stretches[number]
    fields = decoder.items(data, sequences, [stretch])[0] | data.options
    if options.blank is not None:
        fields["blank"] = options.blank
    steps = cost.length(fields["observations"])
    file.admit(Cost(10**5, NAME_BYTES) * len(stretches) + Cost(steps=steps))
    times = None
    if (clock := data.clock()) is not None:
        file.admit(Cost(10**3, NAME_BYTES) * steps)
        first = sum(cost.length(each["observations"]) for each in sequences[: stretch.sequence])
        own = clock.slice(first, cost.length(sequences[stretch.sequence]["observations"]))
        times = stretch.of(own.to_list())
    return {
        "names": [_name(data, sequences[each.sequence].get("id"), each) for each in stretches],
        "fields": {name: value for name, value in fields.items() if name != "id"},
        "times": times,
        "whole": len(stretches) == 1 and not data.cuts,
        "suffix": MEDIA[_answer_format(data, options)][1],
        "notes": file.notes,
    }


def _name(data: Source, id: object, stretch: Stretch) -> str:
    """A sequence goes by its id. One that has none, or is cut from a longer one, by its place."""
    place = data.place(stretch.sequence, stretch.start or None) or f"number {stretch.sequence}"
    if id is None:
        return place
    return f"{id}, from {place}" if stretch.start else str(id)


def _answer_format(data: Source, options: DecodeOptions) -> str:
    format: str = options.to or data.answer_format
    if isinstance(data, TableSource) and format == "table":
        return "tsv" if data.table.dialect.separator == "\t" else "csv"
    return format


def fit_file(
    file: File, layout: Layout, options: FitOptions, fit: Callable[..., Fit] = decoders.fit
) -> FileFit:
    """What `statepath fit` learns. `fit` takes the fields of `decoders.fit`."""
    data = open_source(file, layout)
    examples = Examples(data, data.labels(options.labels), options)
    fitted = examples.fit(learn=fit)
    return FileFit(fitted, file.notes, lambda: laws(fitted, examples.sequences))


def preview_file(file: File, layout: Layout) -> dict[str, Any]:
    """A file's format and, for a table, each column's first cells and the family that suits it."""
    kind = format_of(file, layout)
    data = open_source(file, replace(layout, format=kind, time=""))
    preview: dict[str, Any] = {"format": kind, "rows": None, "columns": [], "notes": file.notes}
    if isinstance(data, TableSource):
        table = data.table
        file.admit(Cost(4 * 10**7 + 1000 * len(table), 2**12) * len(table.header))
        preview["rows"] = len(table)
        for column in range(len(table.header)):
            place, first = is_place(table, column), next(table.cells.column(column))
            families = _families(table, column)
            described = {
                "name": table.name(column),
                "family": families[0] if families and not place else None,
                "families": families,
                "distinct": table.text(column).drop_nulls().n_unique(),
                "place": place,
                "like_id": is_like_id(table, column) or in_blocks(table, column),
                "cells": as_text(first.head(PREVIEW_ROWS)).str.head(100).to_list(),
            }
            preview["columns"].append(described)
    return preview


def _families(table: Table, column: int) -> list[str]:
    """The families that allow a column's values. The first suits them best."""
    cells = table.text(column)
    cells = cells.filter(~table.is_missing(cells, number=True))
    few = ["categorical"] * (0 < cells.n_unique() <= min(max(len(cells) / 2, 12), MOST_LEVELS))
    if few and are_flags(cells.unique()).all():
        return ["bernoulli", *few]
    if roughly(cells).has_nulls():
        cells = plain(cells, table.sample(column), table.dialect.decimal)
    values = roughly(cells).to_numpy()
    if 2 * len(values := values[np.abs(values) < 1e100]) <= len(cells):
        return few
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    counts = low >= 0 and (values == np.rint(values)).all()
    allowed = {
        **dict.fromkeys(["gaussian", "student_t", "gaussian_mixture"], True),
        **dict.fromkeys(["gamma", "lognormal"], low >= 0),
        **dict.fromkeys(["poisson", "negative_binomial"], counts),
        "beta": low >= 0 and high < 1,
        "von_mises": max(-low, high) < 6.3 and not counts,
        "categorical": bool(few),
    }
    if counts and middle < 100:
        best = "poisson"
    elif -3.15 < low < -3 and 3 < high < 3.15:
        best = "von_mises"
    else:
        best = "gamma" if 0 <= low < 0.1 * middle and values.mean() > 1.2 * middle else "gaussian"
    names = [best, *(name for name, fits in allowed.items() if fits and name != best)]
    return [name for name in names if name in FAMILIES]
