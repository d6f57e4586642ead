"""Reading, fitting and decoding a file that is in memory, by the code of the command line."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import decoders
from app.files.access import File
from app.files.columns import is_like_id, is_place, roughly
from app.files.decoding import FileDecoder
from app.files.formats import format_of, open_source
from app.files.options import DecodeOptions, FitOptions, Layout
from app.files.rows import TableSource
from app.files.table import FLAGS, Table, as_text
from app.files.training import Examples
from decoders import Fit, Model
from decoders.common.cost import Cost
from decoders.model.emissions import FAMILIES

PREVIEW_ROWS = 8
MOST_LEVELS = 100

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
    decoder = FileDecoder(model, options, layout, partial(decoders.decode_batch, model, threads=1))
    data = open_source(file, layout)
    format: str = options.to or data.answer_format
    if isinstance(data, TableSource) and format == "table":
        format = "tsv" if data.table.dialect.separator == "\t" else "csv"
    decoder.answer(data, options.to, stream := io.BytesIO())
    return FileAnswer([stream.getvalue()], *MEDIA[format], file.notes)


def fit_file(
    file: File, layout: Layout, options: FitOptions, fit: Callable[..., Fit] = decoders.fit
) -> FileFit:
    """What `statepath fit` learns. `fit` takes the fields of `decoders.fit`."""
    data = open_source(file, layout)
    examples = Examples(data, data.labels(options.labels), options)
    fitted = examples.fit(learn=fit)
    return FileFit(fitted, file.notes, lambda: [])


def preview_file(file: File, layout: Layout) -> dict[str, Any]:
    """A file's format and, for a table, each column's first cells and the family that suits it."""
    kind = format_of(file, layout)
    data = open_source(file, replace(layout, format=kind, time=""))
    preview: dict[str, Any] = {"format": kind, "rows": None, "columns": [], "notes": file.notes}
    if isinstance(data, TableSource):
        table = data.table
        file.admit(Cost(10**7, 2**16) * len(table.header))
        preview["rows"] = len(table)
        for column in range(len(table.header)):
            place, first = is_place(table, column), next(table.cells.column(column))
            described = {
                "name": table.name(column),
                "family": None if place else _suited_family(table, column),
                "place": place,
                "like_id": is_like_id(table, column),
                "cells": as_text(first.head(PREVIEW_ROWS)).str.head(100).to_list(),
            }
            preview["columns"].append(described)
    return preview


def _suited_family(table: Table, column: int) -> str | None:
    cells = table.sample(column)
    cells = cells.filter(~table.is_missing(cells) & (cells != "."))
    if cells.is_empty():
        return None
    if cells.str.to_lowercase().is_in([*FLAGS, "0", "1"]).all():
        return "bernoulli"
    if 2 * roughly(cells).count() <= len(cells):
        return "categorical" if cells.n_unique() <= MOST_LEVELS else None
    values = table.each(column, roughly).to_numpy()
    if not len(values := values[np.abs(values) < 1e100]):
        return None
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    if low >= 0 and (values == np.rint(values)).all() and middle < 100:
        family = "poisson"
    elif -3.15 < low < -3 and 3 < high < 3.15:
        family = "von_mises"
    elif 0 <= low < 0.1 * middle and values.mean() > 1.2 * middle:
        family = "gamma"
    else:
        family = "gaussian"
    return family if family in FAMILIES else "gaussian"
