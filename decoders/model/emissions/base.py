"""What an emission family provides: a part of the document, and the scorer prepared from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.schema import Schema
from decoders.errors import StatepathError, Unsupported
from decoders.factors.emission_scores import Block
from decoders.model.emissions.estimation import Estimator, FitContext
from decoders.model.observations.rows import Rows
from decoders.model.tables.reader import Reader

# A slice takes a millisecond or two. Much shorter ones starve the other threads: a kernel call
# frees the GIL too briefly for them to wake, yet restarts their wait to demand it.
SLICE_CELLS = 2**16


class Scorer(ABC):
    """Reads, scores and draws observations. It is immutable, so threads may share it."""

    type: str
    symbols: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    width: int | None = None  # the numbers in one observation, where it is a row of numbers
    operations = 1  # roughly, to score one step for one state
    sparse = False  # whether what `read` makes grows with the input alone, and not with `width`
    tabulated = False  # whether `score` only picks rows of a fixed table, and so takes no memory

    @abstractmethod
    def read(self, observations: Any, lenient: bool) -> Any:
        """Validate observations into data that has a length and can be sliced by step.

        `lenient` reads an unknown name as missing.
        """

    def read_in_slices(self, observations: Any, lenient: bool) -> Any:
        """As `read`, but other threads get the GIL between the slices of a long list."""
        if type(observations) is not list:
            return self.read(observations, lenient)
        span = SLICE_CELLS // (16 if self.sparse else min(self.width or 1, 64))
        if len(observations) > span:
            starts = range(0, len(observations), span)
            with suppress(StatepathError):  # read whole, the fault is found at its true step
                slices = (observations[start : start + span] for start in starts)
                return self.join([self.read(steps, lenient) for steps in slices])
        return self.read(observations, lenient)

    @abstractmethod
    def score(self, data: Any) -> Block:
        """obs for some steps of data: a C-contiguous float64 table that holds no NaN or +inf."""

    def join(self, parts: Sequence[Any]) -> Any:
        """The data of several sequences, end to end."""
        return np.concatenate(parts)

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        """An observation for each state of `path`, in a form that `read` takes and JSON holds."""
        raise Unsupported(f"The emission {self.type!r} has no law to draw observations from.")


class RowScorer(Scorer):
    """A scorer whose observations are rows of numbers, with NaN where one is missing."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.width = rows, rows.axis.size
        self.features = rows.axis.names if rows.axis.noun == "feature" else None

    def read(self, observations: Any, lenient: bool) -> Any:
        return self.rows.read(observations, lenient)


class Emission(Schema):
    type: str

    @abstractmethod
    def prepare(self, reader: Reader) -> Scorer:
        """Read the parameters. `reader` points at the emission."""

    @classmethod
    def estimator(cls, context: FitContext) -> Estimator:
        """What fits the family for the kinds `hmm` and `hsmm`."""
        detail = "This emission is fitted only with labels, for the kind 'crf' or 'semi_crf'."
        raise Unsupported(detail, path=("emission", "type"))


def draw(probabilities: Floats, rows: Ints, random: np.random.Generator) -> Ints:
    """A column for each of `rows`, drawn from that row's distribution."""
    totals = probabilities.cumsum(axis=1)
    # Row r covers the range from r to r + 1, so one search serves all rows.
    bounds = totals / totals[:, -1:] + np.arange(len(totals))[:, None]
    points = np.minimum(rows + random.random(len(rows)), np.nextafter(rows + 1.0, 0))
    cells: Ints = bounds.ravel().searchsorted(points, "right") % totals.shape[1]
    return cells
