"""The three ways to get decoded states beside the true ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from app.files.decoding import FileDecoder
from app.files.fitting.held_out import folds
from app.files.fitting.training import Examples
from app.files.options import DecodeOptions
from app.files.sources.answers import joined, state_names
from app.files.sources.gaps import Stretch
from app.files.sources.source import KnownStates, Source
from app.files.tables.headers import MISSING
from app.files.tables.table import gist, inert, listed
from decoders import InvalidRequest, Model
from decoders.common.arrays import Ints
from decoders.errors import quoted

MOST_STATES = 4096  # The confusion table grows with their square.


class Trial(NamedTuple):
    """Two paths of indices into `states`, over all sequences joined."""

    states: list[str]
    truth: Ints
    decoded: Ints
    lengths: list[int]
    groups: list[str] | None = None  # of each sequence, if they were left out in turn


def as_written(data: Source, labels: str | None, decoded: str | None) -> Trial:
    """From a file that `statepath decode`, or any other tagger, has answered."""
    found = data.decoded(decoded)
    if not (truth := data.labels(labels)):
        raise data.file.error("name the column of true states with --labels")
    spelled = {inert(name): name for name in truth.names.drop_nulls().unique()}
    found = found.replace(spelled)
    truth = _spelled_as(data, truth, found.unique().sort().to_list(), "among the decoded states")
    return _trial(data, truth, found)


def with_model(data: Source, truth: KnownStates, model: Model, options: DecodeOptions) -> Trial:
    truth = _spelled_as(data, truth, state_names(model).to_list(), "a state of the model")
    job = FileDecoder(model, options)
    results = job.decode(data, data.sequences(job.reading))
    for i, (result, length) in enumerate(zip(results, truth.lengths, strict=True)):
        if (steps := len(result.path)) != length:
            raise data.located(InvalidRequest(f"has {length} labels for {steps} steps"), Stretch(i))
    return _trial(data, truth, state_names(model).gather(joined(results, "path")))


def cross_validated(
    examples: Examples,
    truth: KnownStates,
    groups: list[str],
    options: DecodeOptions,
    note: Callable[[str], None],
) -> Trial:
    """Each group is decoded by a model that was fitted to all other groups."""
    data, paths = examples.data, dict[int, Ints]()
    for _, model, own in folds(examples, groups, note):
        results = FileDecoder(model, options).decode(data, examples.sequences, (), own)
        paths |= {i: result.path for i, result in zip(own, results, strict=True)}
    path = np.concatenate([paths[i] for i in range(len(groups))])
    return _trial(data, truth, state_names(model).gather(path), groups)


def _spelled_as(data: Source, truth: KnownStates, states: list[str], what: str) -> KnownStates:
    """Labels that are spelled in another way than the states would score 0 and say nothing."""
    meant = dict.fromkeys(MISSING) | {gist(state): state for state in states}
    strangers = set(truth.names.drop_nulls().unique()) - set(states)
    slips = {name: meant[gist(name)] for name in sorted(strangers) if gist(name) in meant}
    if slips:
        name, state = next(iter(slips.items()))
        data.file.note(f"the label {quoted(name)} is read as {quoted(state) if state else 'blank'}")
        truth = truth._replace(names=truth.names.replace(slips))
    if not truth.names.is_in(states).any():
        raise data.file.error(f"no label is {what}: {listed(states)}")
    return truth


def _trial(
    data: Source, truth: KnownStates, decoded: pl.Series, groups: list[str] | None = None
) -> Trial:
    """Of the steps whose true state is known."""
    if truth.names.has_nulls():
        known = truth.names.is_not_null()
        counts = np.append(0, known.cum_sum())[np.cumsum([0, *truth.lengths])]
        truth = KnownStates(truth.names.drop_nulls(), np.diff(counts).tolist())
        decoded = decoded.filter(known)
    states = pl.concat([truth.names.unique(), decoded.unique()]).unique().sort()
    if len(states) > MOST_STATES:
        raise data.file.error(f"has over {MOST_STATES:,} different labels; check the columns")
    true, found = (
        names.cast(pl.Enum(states)).to_physical().cast(pl.Int64).to_numpy()
        for names in (truth.names, decoded)
    )
    return Trial(states.to_list(), true, found, truth.lengths, groups)
