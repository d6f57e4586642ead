"""Results as columns beside the input's steps, and in the formats that suit any input."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from app.encoding.results import Encoder
from app.encoding.writing import dumps
from app.files.tables.saving import TYPED
from app.files.tables.table import inert
from decoders import Model, Result

# The parts of a result that have a value for each step.
STEP_PARTS = (
    *("confidence", "marginals", "filtered", "step_scores", "segments", "alternatives"),
    *("step_log_likelihoods", "predicted", "residuals"),
)


def state_names(model: Model, spell: Callable[[str], str] = str) -> pl.Series:
    return pl.Series([spell(str(state)) for state in model.states or range(model.n_states)])


def spelling(format: str) -> Callable[[str], str]:
    """How a table in this format must spell a name, for it to stay text in a spreadsheet."""
    return str if format in TYPED else inert


def one_word(name: str) -> str:
    """A name for the formats that white space divides."""
    return re.sub(r"\s", "_", name)


def joined(results: Sequence[Result], part: str) -> np.ndarray:
    """One part of all results, end to end."""
    parts = [getattr(result, part) for result in results]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def step_columns(
    model: Model, results: Sequence[Result], spell: Callable[[str], str]
) -> pl.DataFrame:
    """A row for each step of all results: `state`, then whichever of `STEP_PARTS` they hold."""
    names = state_names(model, spell)
    names = names.cast(pl.Enum(names.unique()))
    named = pl.Series(names.to_physical().to_numpy()[joined(results, "path")]).cat.to(names.dtype)
    columns: dict[str, Any] = {"state": named}

    for part in results[0].include:
        if part in ("marginals", "filtered"):
            titles = f"{part.removesuffix('s')}:" + state_names(model)
            columns |= zip(titles, joined(results, part).T, strict=True)
        elif part in ("predicted", "residuals"):
            table = joined(results, part)
            features = model.emission.numeric_features or range(table.shape[1])
            for feature, values in zip(features, table.T, strict=True):
                columns[f"{part.removesuffix('s')}:{feature}"] = pl.Series(values, nan_to_null=True)
        elif part == "segments":
            columns["segment"] = _segment_numbers(results)
        else:
            columns[part.removesuffix("s")] = joined(results, part)

    runners_up = [result.alternatives or [] for result in results]
    for rank in range(1, max(map(len, runners_up))):
        paths = [
            found[rank].path if rank < len(found) else np.full(len(result.path), len(names))
            for result, found in zip(results, runners_up, strict=True)
        ]
        columns[f"state_{rank + 1}"] = names.extend_constant(None, 1).gather(np.concatenate(paths))
    return pl.DataFrame(columns)


def _segment_numbers(results: Sequence[Result]) -> pl.Series:
    """A running number for each step's segment. The blanks of a transcript lie in none."""
    firsts = np.cumsum([0, *(len(result.path) for result in results)])
    spans = [(at, x.segments) for at, x in zip(firsts, results, strict=False) if x.segments]
    starts = np.concatenate([[-1], *(at + own.start for at, own in spans)])
    ends = np.concatenate([[-1], *(at + own.end for at, own in spans)])
    last = starts.searchsorted(steps := np.arange(firsts[-1]), "right") - 1
    return pl.Series(last - 1).set(pl.Series(steps >= ends[last]), None)


def write_json(
    stream: BinaryIO,
    format: str,
    model: Model,
    results: Sequence[Result],
    ids: list[Any],
    batch: bool,
) -> None:
    """The response of `/decode/batch`, or else of `/decode`.

    As "jsonl", a line for each item of the batch's `results`.
    """
    encoder = Encoder(model)
    items = map(encoder.item, results, ids)
    if format == "jsonl":
        documents: Iterable[object] = items
    elif batch:
        documents = [encoder.about(None) | {"algorithm": results[0].algorithm, "results": [*items]}]
    else:
        documents = map(encoder.response, results)
    for document in documents:
        stream.writelines([*dumps(document), b"\n"])
