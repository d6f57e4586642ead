"""A file as examples to learn from."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import decoders
from app.files.documents import read_model
from app.files.options import FitOptions
from app.files.source import BY_STATE, KnownStates, Reading, Source
from app.files.table import MISSING, loose, mapped
from decoders import Fit, InvalidRequest, StatepathError
from decoders.errors import quoted
from decoders.learning.budget import Progress

# These options of the command line are fields of `decoders.fit` as they stand.
PLAIN = (
    "n_states",
    "censoring",
    "tag_scheme",
    "pseudocount",
    "l2",
    "restarts",
    "seed",
    "max_iterations",
    "tolerance",
)


class Examples:
    """The sequences of a file, with the fields of `decoders.fit` that go with them."""

    def __init__(self, data: Source, labels: KnownStates | None, training: FitOptions) -> None:
        self.data = data
        start = read_model(training.start) if training.start else None
        kind = training.kind or (start.kind if start else data.usual_kind)
        self.states = [x.strip() for x in training.states.split(",")] if training.states else None
        if labels and not self.states:
            self.states = _states(data, labels)

        if start:
            reading = Reading.of(start)
        else:
            reading = data.complete(_reading(kind, training, data, self.states))
        self.sequences = data.sequences(reading)
        self.labels = _split(labels) if labels else [None] * len(self.sequences)

        emission = {
            "type": training.emission or reading.type,
            "symbols": reading.symbols,
            "missing_symbols": reading.missing_symbols or None,
            "features": None if reading.type in BY_STATE else reading.features,
            "covariance": training.covariance,
            "components": training.components,
        }
        duration = {"type": training.duration, "max": training.max_duration}
        self.fields = _given(
            {name: getattr(training, name) for name in PLAIN}
            | {"kind": kind, "states": self.states, "start": start}
            | {"emission": _given(emission), "duration": _given(duration) or None}
        )

    def fit(
        self,
        chosen: Sequence[int] | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> Fit:
        """Learn from the `chosen` sequences, or from all."""
        chosen = range(len(self.sequences)) if chosen is None else chosen
        sequences = [
            {"observations": self.sequences[i].get("observations"), "labels": self.labels[i]}
            for i in chosen
        ]
        try:
            return decoders.fit(sequences=sequences, progress=progress, **self.fields)
        except StatepathError as error:
            match error.path:
                case ("sequences", int(index), *_):
                    raise self.data.located(error, chosen[index]) from None
            raise


def _states(data: Source, labels: KnownStates) -> list[str]:
    """The labels that occur. One that is more likely a slip than a state must be asked for."""
    seen: dict[str, str] = {}
    for name in labels.names.unique(maintain_order=True):
        usual = seen.setdefault(loose(name) if len(name) > 1 else name, name)  # H and h are two.
        if name != usual or name.lower() in MISSING:
            row, starts = (labels.names == name).arg_true()[0], np.cumsum([0, *labels.lengths])
            sequence = int(np.searchsorted(starts, row, "right")) - 1
            doubt = quoted(usual) if name != usual else "a missing one"
            cause = f"the label {quoted(name)} looks like {doubt}; mend it, or list all --states"
            raise data.located(InvalidRequest(cause, step=row - int(starts[sequence])), sequence)
    return labels.names.unique().sort().to_list()


def _reading(kind: str, training: FitOptions, data: Source, states: list[str] | None) -> Reading:
    emission = training.emission or ("linear" if kind.endswith("crf") else data.usual_emission)
    if not emission:
        advice = "gaussian for measurements, poisson for counts, bernoulli for flags"
        raise InvalidRequest(f"give --emission: {advice}, categorical for symbols")
    if states is None and training.n_states is None:
        raise InvalidRequest("give --labels to learn from a column of states, or else --n-states")
    if training.template and emission != "linear":
        raise InvalidRequest("--template is for CRF kinds with the linear emission")
    if emission in BY_STATE and states:
        return Reading(emission, features=states, width=len(states))
    return Reading(emission, templates=training.template or ())


def _split(labels: KnownStates) -> list[Any]:
    """A list for each sequence."""
    return [
        part.tolist() for part in np.split(mapped(labels.names), np.cumsum(labels.lengths)[:-1])
    ]


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
