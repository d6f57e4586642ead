"""A model: its document validated and reduced to log factors, once."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pydantic_core

from decoders.common.arrays import MASS, PROBABILITY, WEIGHT, Floats, log, pack, unwrap
from decoders.common.cost import Admit, ignore
from decoders.common.limits import GENEROUS, Limits
from decoders.common.saving import write_whole
from decoders.common.schema import Schema, parse
from decoders.errors import DOCUMENT, InvalidModel, quoted
from decoders.factors.durations import Durations
from decoders.factors.emission_scores import Block, EmissionScores, block_steps, in_order
from decoders.factors.factors import Factors
from decoders.model.document import FORMAT_VERSION, Kind, ModelDocument
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.fields import read_covariates
from decoders.model.emissions.levels import levelled
from decoders.model.observations.unread import Unread
from decoders.model.tables.axes import Axis, extent
from decoders.model.tables.reader import Reader
from decoders.model.tagging import Scheme, Tags, tagged
from decoders.model.transition_slopes import TransitionSlopes
from decoders.model.transitions import read_second_order, read_transitions

CELLS_PER_STATE = 64  # its name, its key and its share of the vectors
LAST_FIELDS = "zero_probabilities", "covariates", "centres", "slopes"  # after a family's own
PACKED_FROM = 2**16  # a NumPy array of this many cells is stored packed


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `load` returns. It is immutable, so threads may share it."""

    kind: Kind
    state_axis: Axis
    factors: Factors
    emission: Scorer
    transition_slopes: TransitionSlopes | None  # with these, each step has its own transitions
    tags: Tags | None
    exits: Floats | None  # `final` as probabilities, 0 where absent; None for CRF kinds
    span: int  # the steps that are scored at a time
    json: bytes = field(repr=False)
    digest: str
    nbytes: int  # an upper estimate of its memory, with all the layouts that algorithms add
    is_levelled: bool = False  # whether `scores` leaves out the levels of `emissions/levels.py`

    @property
    def states(self) -> tuple[str, ...] | None:
        return self.state_axis.names

    @property
    def n_states(self) -> int:
        return self.state_axis.size

    @property
    def semi_markov(self) -> bool:
        return self.factors.durations is not None

    @property
    def tag_scheme(self) -> Scheme | None:
        return self.tags.scheme if self.tags else None

    @cached_property
    def levelled_copy(self) -> "Model | None":
        """If the emission sums columns: a copy in which no column's huge score erases another's."""
        sums_columns = self.emission.predicts and self.emission.width != 1
        return replace(self, is_levelled=True) if sums_columns else None

    def scores(self, data: Any) -> EmissionScores:
        """b[t][j], for the observations that the emission has read."""
        if self.is_levelled:
            return EmissionScores(data, self._levelled_block, self.n_states, self.span)
        scores = EmissionScores(data, self.emission.score, self.factors.n_labels, self.span)
        scores.score_lanes = None if self.emission.tabulated else self.emission.score_lanes
        if isinstance(data, Unread):
            scores.narrowed = partial(data.scores_of, self.emission.score)
        return scores

    def _levelled_block(self, data: Any) -> Block:
        return in_order(levelled(self.emission, data)[0])

    def levels(self, data: Any) -> Floats:
        """What `scores` leaves out at each step."""
        levels = np.zeros(len(data))
        for first in range(0, len(data) if self.is_levelled else 0, self.span):
            steps = slice(first, first + self.span)
            levels[steps] = levelled(self.emission, data[steps])[1]
        return levels

    def document(self) -> dict[str, Any]:
        """A new copy of the document, as plain JSON values."""
        document: dict[str, Any] = orjson.loads(self.json)
        return document

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the document to a file, whole or not at all."""
        with write_whole(Path(path)) as draft:
            draft.write_bytes(self.json + b"\n")

    def __repr__(self) -> str:
        return f"<Model {self.kind}, {self.n_states} states, {self.emission.type} emission>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Layouts depend on the processor, so another process prepares its own.
        return load, (self.document(),)


def load(
    document: Mapping[str, Any] | str | os.PathLike[str] | Model,
    *,
    limits: Limits | None = None,
    admit: Admit = ignore,
) -> Model:
    """Validate and prepare a model, from its document or the path of a JSON file that holds it.

    `admit` is told of memory before it is taken, and may raise to refuse it.
    """
    if isinstance(document, Model):
        return document
    data = _read_file(Path(document)) if isinstance(document, str | os.PathLike) else document
    parsed = parse(ModelDocument, dict(data) if isinstance(data, Mapping) else data, InvalidModel)
    _check_fields_of_kind(parsed)
    limits = limits or GENEROUS
    reader = Reader(_state_axis(parsed, limits), parsed.generative, parsed.normalize, limits, admit)
    reader.reserve(CELLS_PER_STATE * reader.states.size)
    factors, exits = _factors(parsed, reader)
    tags = Tags(parsed.tag_scheme, parsed.states) if parsed.tag_scheme else None
    emission = parsed.emission.prepare(reader.at("emission"))
    written = parsed.transition_covariates, parsed.transition_centres, parsed.transition_slopes
    slopes = None
    if covariates := read_covariates(*written, reader, "transition_"):
        chain = factors.transitions, exits, tags
        slopes = TransitionSlopes.read(covariates, written[2], emission, *chain, reader)
        emission = slopes.emission
    json, digest = _serialize(parsed)
    return Model(
        kind=parsed.kind,
        state_axis=reader.states,
        factors=tagged(factors, tags) if tags else factors,
        emission=emission,
        transition_slopes=slopes,
        tags=tags,
        exits=exits if parsed.generative else None,
        span=2**62 if emission.tabulated else block_steps(reader.states.size),
        json=json,
        digest=digest,
        nbytes=sum(reader.reserved) + len(json),
    )


def check_loaded(model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"Give a Model first, as `decoders.load` returns it, not {quoted(model)}.")


def _read_file(path: Path) -> Any:
    try:
        return pydantic_core.from_json(path.read_text("utf-8-sig"))
    except ValueError as fault:
        raise InvalidModel(f"{path} is not JSON in UTF-8: {fault}.") from None


def _check_fields_of_kind(document: ModelDocument) -> None:
    kind, semi_markov = quoted(document.kind), document.semi_markov
    if semi_markov and document.duration is None:
        raise DOCUMENT.at("duration").refuse(f"Add a 'duration': the kind {kind} needs one.")
    if semi_markov and document.second_order is not None:
        raise DOCUMENT.at("second_order").refuse(f"Remove 'second_order': {kind} is no chain.")
    if document.transition_covariates and (semi_markov or document.second_order is not None):
        detail = "Remove 'transition_covariates': they apply to first-order chains only."
        raise DOCUMENT.at("transition_covariates").refuse(detail)
    if not semi_markov and (document.duration or document.censoring != "none"):
        name = "duration" if document.duration else "censoring"
        raise DOCUMENT.at(name).refuse(f"Remove '{name}', or use the kind 'hsmm' or 'semi_crf'.")


def _state_axis(document: ModelDocument, limits: Limits) -> Axis:
    size = len(document.states) if document.states else extent(document.state_tables(), 0)
    if size is None or size < 1:
        raise DOCUMENT.at("states").refuse("The model has no states; list them in 'states'.")
    limits.check("sparse_states", size, "The number of states is")
    if document.states:
        return Axis.named("state", document.states, DOCUMENT.at("states"))
    return Axis("state", size)


def _factors(document: ModelDocument, reader: Reader) -> tuple[Factors, Floats]:
    states, q = [reader.states], reader.states.size
    start = np.full(q, -np.log(q) if reader.generative else 0.0)
    end, exits = np.zeros(q), np.zeros(q)
    if document.initial is not None:
        start = reader.log_factors("initial", document.initial, states)
    if document.final is not None and reader.generative:
        domain = MASS if reader.normalize else PROBABILITY
        end = log(exits := reader.table("final", document.final, states, domain))
    elif document.final is not None:
        end = reader.table("final", document.final, states, WEIGHT)
    transitions = read_transitions(document.transitions, exits, reader)
    durations = None
    if document.duration is not None:
        table = document.duration.log_factors(reader.at("duration"))
        durations = Durations.of(table, document.censoring)
    factors = Factors(start, transitions, end, durations, q)
    if document.second_order is not None:
        factors = factors.over_pairs(read_second_order(document.second_order, exits, reader))
    return factors, exits


def _serialize(document: ModelDocument) -> tuple[bytes, str]:
    """The JSON to store, and a digest that the order of keys does not change."""
    plain = {"format_version": FORMAT_VERSION} | _plain(document)
    try:
        json = orjson.dumps(plain, _plain, orjson.OPT_NON_STR_KEYS)
        ordered = orjson.dumps(plain, _plain, orjson.OPT_NON_STR_KEYS | orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError as fault:
        advice = "Write huge integers as floats, and keys as text."
        raise DOCUMENT.refuse(f"The model cannot be stored as JSON ({fault}). {advice}") from None
    return json, hashlib.sha256(ordered).hexdigest()


def _plain(value: Any) -> Any:
    """A schema or an array as JSON values. A float32 is widened, to be read back the same."""
    if isinstance(value, Schema):
        fields = ((name, getattr(value, name), default) for name, default in _defaults(type(value)))
        return {
            name: _plain(given) if isinstance(given, Schema | np.ndarray) else given
            for name, given, default in fields
            if type(given) is not type(default) or given != default
        }
    if not hasattr(value, "__array__"):
        raise TypeError
    array = unwrap(value, DOCUMENT)
    if not isinstance(array, np.ndarray):
        return array
    return pack(array) if array.size >= PACKED_FROM else array.tolist()


@cache
def _defaults(schema: type[Schema]) -> list[tuple[str, Any]]:
    """Each field's name and default, in the order in which they are stored."""
    defaults = [(name, field.default) for name, field in schema.model_fields.items()]
    return sorted(defaults, key=lambda field: field[0] in LAST_FIELDS)
