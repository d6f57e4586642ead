"""A file as examples to learn from."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

import decoders
from app.files.fitting.emissions import requested_emission
from app.files.options import FitOptions
from app.files.sources.gaps import Stretch
from app.files.sources.source import BY_STATE, KnownStates, Source
from app.files.tables.headers import MISSING
from app.files.tables.table import look_alikes
from decoders import Fit, FitRequest, InvalidRequest, Model, StatepathError
from decoders.errors import quoted
from decoders.learning.request import MOST_CANDIDATES


class Examples:
    """The sequences of a file, with the fields of `decoders.fit` that go with them."""

    def __init__(
        self,
        data: Source,
        labels: KnownStates | None,
        training: FitOptions,
        start: Model | None = None,
    ) -> None:
        self.data = data
        kind = training.kind or (start.kind if start else data.usual_kind)
        self.states = [x.strip() for x in training.states.split(",")] if training.states else None
        if labels and not self.states:
            self.states = _states(data, labels)
            indices = list(map(str, range(len(self.states))))
            if set(training.emission or ()) & set(BY_STATE) and set(self.states) == set(indices):
                self.states = indices  # They say which column is theirs.
        if not (start or self.states or training.n_states):
            raise InvalidRequest(
                "give --labels to learn from a column of states, or else --n-states"
            )

        self.reading, emission = requested_emission(data, training, kind, self.states, start)
        self.sequences = data.sequences(self.reading)
        self.labels = _split(labels) if labels else [None] * len(self.sequences)
        duration = {"type": training.duration, "max": training.max_duration}
        plain = {name: x for name, x in vars(training).items() if name in FitRequest.model_fields}
        settled: dict[str, Any] = {"kind": kind, "states": self.states, "start": start}
        settled |= {
            "n_states": _state_counts(training.n_states),
            "duration": _given(duration) or None,
        }
        self.fields = _given(plain | settled | emission)

    def fit(
        self,
        chosen: Sequence[int] | None = None,
        learn: Callable[..., Fit] = decoders.fit,
        **changes: Any,
    ) -> Fit:
        """Learn from the `chosen` sequences, or from all. `learn` is called as `decoders.fit`."""
        stretches = self.data.stretches(range(len(self.sequences)) if chosen is None else chosen)
        sequences = [
            {
                "observations": stretch.of(self.sequences[stretch.sequence].get("observations")),
                "labels": stretch.of(self.labels[stretch.sequence]),
            }
            for stretch in stretches
        ]
        try:
            return learn(sequences=sequences, **self.fields | changes)
        except StatepathError as error:
            match error.path:
                case ("sequences", int(index), *_):
                    raise self.data.located(error, stretches[index]) from None
            raise


def _states(data: Source, labels: KnownStates) -> list[str]:
    """The labels that occur. One that is more likely a slip than a state must be asked for."""
    names = labels.names.drop_nulls().unique(maintain_order=True).to_list()
    if pair := look_alikes(names):
        slip, doubt = pair[1], f"{quoted(pair[0])}; mend it"
    elif slip := next((name for name in names if name.lower() in MISSING), ""):
        doubt = f"a missing one; give --missing {slip} if it is"
    else:
        return sorted(names)
    row = (labels.names == slip).arg_true()[0]
    sequence = int(np.cumsum(labels.lengths).searchsorted(row, "right"))
    cause = f"the label {quoted(slip)} looks like {doubt}, or list all --states"
    step = row - sum(labels.lengths[:sequence])
    raise data.located(InvalidRequest(cause, step=step), Stretch(sequence))


def _state_counts(text: str | None) -> int | list[int] | None:
    """`3` is one number of states, and `2-5` or `2,4` are several to compare."""
    if text is None:
        return None
    counts: list[int] = []
    for part in text.split(","):
        if not (found := re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–]\s*(\d{1,9})\s*)?", part)):
            raise InvalidRequest(f"give --n-states as 3, 2-5 or 2,4, not {quoted(text)}")
        low, high = sorted([int(found[1]), int(found[2] or found[1])])
        counts += range(low, high + 1)[: MOST_CANDIDATES + 1]
    return counts if counts[1:] else counts[0]


def _split(labels: KnownStates) -> list[Any]:
    """A list for each sequence, or None for one without labels."""
    distinct = labels.names.drop_nulls().unique()
    codes = labels.names.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1)
    names = np.array([*distinct, None], object)[codes.to_numpy()]  # Steps share these strings.
    return [part.tolist() or None for part in np.split(names, np.cumsum(labels.lengths)[:-1])]


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
