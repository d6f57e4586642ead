"""What every input format offers: sequences to decode or learn from, and an answer in kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from app.files.access import File
from app.files.sources.answers import spelling, step_columns
from app.files.sources.gaps import Stretch
from app.files.sources.templates import templates_of, unbuilt
from app.files.tables.saving import SHEET_CELL
from decoders import Model, Result
from decoders.common.arrays import Array
from decoders.errors import InvalidRequest, StatepathError
from decoders.model.emissions.base import Scorer
from decoders.model.emissions.table import TableScorer

Item = dict[str, Any]  # One of the `sequences` of a batch or of a fit.


class KnownStates(NamedTuple):
    """The true states of all sequences, joined, with null where unknown; and their lengths."""

    names: pl.Series
    lengths: list[int]


# These emissions take one number for each state, and so have the states for features.
BY_STATE = ("log_scores", "probabilities")


@dataclass(frozen=True)
class Reading:
    """What an emission needs from a file. Before a fit, all but its type may be open."""

    type: str
    symbols: Sequence[str] | None = None
    features: Sequence[str] | None = None
    width: int | None = None
    templates: Sequence[str] = ()
    unbuilt: Sequence[str] = ()  # the features beside the templates that none of them gives
    missing_symbols: Sequence[str] = ()
    skip_unknown: bool = False
    # Where observations go by column: each feature's and covariate's, as "number" or "text".
    columns: Mapping[str, str] | None = None
    needs_names: bool = False  # whether unnamed columns may not stand for the features in order

    @classmethod
    def of(cls, model: Model, *, skip_unknown: bool = False) -> Self:
        emission = model.emission
        features = model.states if emission.type in BY_STATE else emission.features
        templates = templates_of(features) if features and emission.type == "linear" else ()
        document = model.document()["emission"] if emission.symbols else {}
        by_column = isinstance(emission, TableScorer) and bool(emission.features)
        symbols = [x for names in emission.texts for x in names] if by_column else None
        return cls(
            emission.type,
            emission.symbols or symbols,
            features,
            len(features or ()) if by_column else emission.width,
            templates,
            unbuilt(features, templates) if features and templates else (),
            document.get("missing_symbols", ()),
            skip_unknown,
            emission.columns if by_column else None,
        )


class Source(ABC):
    """An input file, parsed."""

    # The parts of a result that the answer in kind can show (None for all), and that it needs.
    shows: ClassVar[tuple[str, ...] | None] = None
    needs: ClassVar[tuple[str, ...]] = ()
    # Options of decoding that the format's sequences need.
    options: ClassVar[dict[str, Any]] = {}

    # What is fitted to such a file, unless the user says.
    usual_kind: ClassVar[str] = "hmm"
    usual_emission: ClassVar[str | None] = None

    answer_format: str  # that of the answer in kind
    batch = True  # False where the file is one sequence, and not a collection of them.

    def __init__(self, file: File) -> None:
        self.file = file
        self.ids: list[Any] = []  # of each sequence, or None where it has none
        self.cuts: dict[int, list[Stretch]] = {}  # of the sequences whose clock has gaps

    @abstractmethod
    def sequences(self, reading: Reading) -> list[Item]:
        """The observations, in the forms that the core takes."""

    @abstractmethod
    def place(self, sequence: int, step: int | None) -> str:
        """Where a sequence, or one of its steps, stands in the file."""

    def as_table(
        self, model: Model, results: Sequence[Result], format: str
    ) -> tuple[list[str], Iterable[pl.DataFrame]]:
        """The answer as a header and blocks of rows, to be written in this format."""
        lengths = [len(result.path) for result in results]
        sequence = np.repeat(np.arange(len(results)), lengths)
        step = np.arange(len(sequence)) - np.cumsum([0, *lengths])[sequence]
        spell = spelling(format)
        names = pl.Series(
            range(len(results)) if None in self.ids else [spell(str(x)) for x in self.ids]
        )
        places = pl.DataFrame({"sequence": names.gather(sequence), "step": step})
        rows = places.hstack(step_columns(model, results, spell))
        if format == "xlsx":
            self.file.admit(SHEET_CELL * (rows.height * rows.width))
        return rows.columns, [rows.cast({pl.Enum: pl.String})]

    def paths(self, results: Sequence[Result]) -> np.ndarray:
        """The answer as one array of state indices."""
        if len({len(result.path) for result in results}) > 1:
            raise InvalidRequest(
                "sequences of unequal lengths do not fit one array; give --to jsonl"
            )
        paths = np.stack([result.path for result in results], dtype=np.int64)
        return paths if self.batch else paths[0]

    def stretches(self, chosen: Iterable[int]) -> list[Stretch]:
        """What the model takes for sequences, of the `chosen` ones in the file."""
        return [stretch for i in chosen for stretch in self.cuts.get(i) or [Stretch(i)]]

    def complete(self, reading: Reading) -> Reading:
        """Fill in the names that a model fitted to this file will have."""
        return reading

    def labels(self, column: str | None) -> KnownStates | None:
        """None where the file has none, or `column` is empty."""
        if column:
            raise self.file.error("has no columns to take labels from")
        return None

    def decoded(self, column: str | None) -> pl.Series:
        """The state that an earlier decoding gave each step."""
        raise self.file.error("has no column of decoded states; give --model")

    def groups(self, column: str) -> list[str]:
        """The group that each sequence belongs to."""
        raise self.file.error("has no columns to take groups from")

    def clock(self) -> pl.Series | None:
        """Each step's time as it was written, where the file tells."""
        return None

    def located(self, error: StatepathError, stretch: Stretch) -> StatepathError:
        """An error of the core's about one stretch, with its place in the file."""
        keys = error.path[2 * (error.path[0] == "sequences") :] if error.path else ()
        step = None if error.step is None else int(stretch.rows(error.step))
        place = ", ".join(filter(None, [self.file.name, self.place(stretch.sequence, step)]))
        detail = error.detail.replace("'unknown_symbols'", "--unknown-symbols")
        return type(error)(": ".join(filter(None, [place, self.field(keys), detail])), step=step)

    def field(self, keys: tuple[str | int, ...]) -> str:
        """What a message calls the part of a sequence to which these keys lead."""
        return "" if keys[:1] in [("observations",), ("labels",)] else "/".join(map(str, keys))


class Column(NamedTuple):
    """One observed column of all sequences, as the model reads it: numbers, or symbols' indices."""

    name: str
    values: Array
    scorer: Scorer
    feature: int  # its place among those of its scorer
    centred: bool  # whether that scorer has covariates


def columns_of(emission: Scorer, sequences: Sequence[Item]) -> Iterator[Column]:
    """None, where the observations are lists of names."""
    read = emission.join([emission.read(item["observations"], True) for item in sequences])
    for number, (scorer, covariates) in enumerate(TableScorer.parts_of(emission)):
        data = read.arrays[number] if isinstance(emission, TableScorer) else read
        table = data.reshape(len(data), -1).T if isinstance(data, np.ndarray) else ()
        names = scorer.features or [f"feature {i}" for i in range(len(table))]
        for i, (name, values) in enumerate(zip(names, table, strict=False)):
            yield Column(name, values, scorer, i, bool(covariates))


def unnamed_columns(file: File) -> StatepathError:
    advice = "list them with --states, in the order of the columns"
    return file.error(f"does not say which column of scores goes with which label; {advice}")
