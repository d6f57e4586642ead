"""The core's results as the documents of `app/server/schemas/responses.py`, ready for `dumps`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from app.encoding.problems import problem
from app.encoding.writing import listing, named, numbers, packed, records
from decoders import Alternative, Entities, Model, Result, Spans, StatepathError

Arrays = Literal["json", "packed"]


class Encoder:
    def __init__(self, model: Model, arrays: Arrays = "json") -> None:
        self._model = model
        self._packs = arrays == "packed"
        self._names = None if model.states is None else np.array(model.states, object)

    def response(self, result: Result, model_id: str | None = None) -> dict[str, Any]:
        """The whole answer of `/decode`."""
        return {**self.about(model_id), "algorithm": result.algorithm, **self.result(result)}

    def about(self, model_id: str | None) -> dict[str, Any]:
        document: dict[str, Any] = {} if model_id is None else {"model_id": model_id}
        document["model_digest"] = self._model.digest
        if self._model.states is not None:
            document["states"] = self._model.states
        return document

    def result(self, result: Result) -> dict[str, Any]:
        document = {"path": self.path(result.path), "score": result.score}
        if result.algorithm == "posterior":
            document["feasible"] = result.feasible
        if result.missing_covariates is not None:
            document["missing_covariates"] = result.missing_covariates
        for part in result.include:
            document[part] = self._part(getattr(result, part))
            if part == "backpointers" and self._model.semi_markov:
                document["durations"] = self._part(result.durations)
            elif part == "confidence":
                document["path_probability"] = result.path_probability
        if result.alternatives is not None:
            document["alternatives"] = list(map(self._alternative, result.alternatives))
        return document

    def batch(
        self, outcomes: Sequence[Result | StatepathError], ids: Mapping[int, str | int], size: int
    ) -> object:
        """The `results` of a batch, which hold about `size` numbers."""
        indices = range(len(outcomes))
        return listing(
            len(indices),
            size,
            lambda part: [self.item(outcomes[n], ids.get(n)) for n in indices[part]],
        )

    def item(self, outcome: Result | StatepathError, id_: str | int | None) -> dict[str, Any]:
        document = (
            self.result(outcome) if isinstance(outcome, Result) else {"error": problem(outcome)}
        )
        return document if id_ is None else {"id": id_, **document}

    def observations(self, drawn: Any) -> object:
        if isinstance(drawn, dict):
            return {name: self.observations(column) for name, column in drawn.items()}
        if isinstance(drawn, np.ndarray):
            return self._part(drawn)
        return listing(len(drawn), len(drawn), drawn.__getitem__)

    def path(self, path: np.ndarray) -> object:
        if self._packs:
            return packed(path.astype(np.min_scalar_type(-self._model.n_states)))
        return numbers(path) if self._names is None else named(path, self._names)

    def _part(self, value: object) -> object:
        if isinstance(value, np.ndarray):
            return packed(value) if self._packs else numbers(value)
        return self._spans(value) if isinstance(value, (Spans, Entities)) else value

    def _alternative(self, alternative: Alternative) -> dict[str, Any]:
        document = {"path": self.path(alternative.path), "score": alternative.score}
        if alternative.segments is not None:
            document["segments"] = self._spans(alternative.segments)
        return document

    def _spans(self, spans: Spans | Entities) -> object:
        """Segments or entities, which the core holds as columns."""
        columns = spans.columns()
        if "label" in columns:
            columns["label"] = np.array(columns["label"], object)
        elif self._names is not None:
            columns["state"] = self._names[columns["state"]]
        return records(columns)
