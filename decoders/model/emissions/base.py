"""What an emission family provides: a part of the document, and the scorer prepared from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.schema import Schema
from decoders.common.stopping import may_stop
from decoders.errors import InvalidObservation, Unsupported
from decoders.factors.emission_scores import IN_ORDER, Arrange, Block, in_order
from decoders.model.emissions.estimation import Estimator, FitContext
from decoders.model.kernels.tiles import Tiling
from decoders.model.observations.rows import Rows
from decoders.model.observations.symbols import Symbols
from decoders.model.tables.reader import Reader
from decoders.simd.memory import on_cache_line
from decoders.simd.vector import LANES

# A slice takes a millisecond or two. Much shorter ones starve the other threads: a kernel call
# frees the GIL too briefly for them to wake, yet restarts their wait to demand it.
SLICE_CELLS = 2**16
NARROW = 8  # up to so many columns, it is quicker to arrange the observations than their scores


NO_COVARIATES = np.empty((0, 0))


class Scorer(ABC):
    """Reads, scores and draws observations. It is immutable, so threads may share it."""

    type: str
    n_states: int  # of a family with a law
    symbols: tuple[str, ...] | None = None
    alphabet: Symbols | None = None  # what reads them
    features: tuple[str, ...] | None = None
    width: int | None = None  # the numbers in one observation, where it is a row of numbers
    components = 1  # the laws that it mixes in each state
    operations = 1  # roughly, to score one step for one state
    sparse = False  # whether what `read` makes grows with the input alone, and not with `width`
    tabulated = False  # whether `score` only picks rows of a fixed table, and so takes no memory
    history = 0  # how many earlier values its lags need
    predicts = False  # whether it is a `TileScorer`, or has one as a part
    needs_totals = False  # whether it draws counts only once it is `given` their totals
    covariates = NO_COVARIATES  # see `given`

    @property
    def columns(self) -> dict[str, str]:
        """Each column that it reads by name, and whether that holds a "number" or "text"."""
        return dict.fromkeys(self.features or (), "text" if self.alphabet else "number")

    @property
    def texts(self) -> list[Iterable[str]]:
        """The symbols or levels of each text column."""
        return [self.symbols or ()]

    @property
    def by_name(self) -> bool:
        """Whether observations must come with their columns' names."""
        return False

    @property
    def numeric_features(self) -> tuple[str, ...] | None:
        """The names of the columns that are predicted."""
        return self.features if self.predicts else ()

    @abstractmethod
    def read(self, observations: Any, lenient: bool) -> Any:
        """Validate observations into data that has a length and can be sliced by step.

        `lenient` reads an unknown name as missing.
        """

    def read_in_slices(self, observations: Any, lenient: bool) -> Any:
        """As `read`, but other threads get the GIL between the slices of a long list."""
        if type(observations) is not list:
            return self.read(observations, lenient)
        width = 16 if self.sparse else self.width or 1
        span = max(min(SLICE_CELLS // min(width, 64), 32 * SLICE_CELLS // width), 1)
        if len(observations) > span:
            with suppress(InvalidObservation):  # read whole, the fault is found at its true step
                slices = []
                for start in range(0, len(observations), span):
                    may_stop()
                    slices.append(self.read(observations[start : start + span], lenient))
                return self.join(slices)
        return self.read(observations, lenient)

    def read_lazily(self, observations: Any, lenient: bool) -> Any:
        """As `read`, for passes that use only some of the states. Its slices may yet raise."""
        return self.read_in_slices(observations, lenient)

    def read_joined(self, observations: Any, offsets: Ints, lenient: bool) -> Any:
        """As `read` on each sequence, for several that come end to end between these offsets."""
        return self.read(observations, lenient)

    def resume(self, data: Any, history: Floats) -> Floats:
        """Let the lags in `data` reach into a stream's `history`, and return the one after it."""
        return history

    def join(self, parts: Sequence[Any]) -> Any:
        """The data of several sequences, end to end."""
        return np.concatenate(parts)

    def given(self, covariates: Floats) -> Self:
        """The scorer for T steps with these C×T covariates, measured from their centres."""
        scorer = object.__new__(type(self))
        scorer.__dict__ = self.__dict__ | {"covariates": covariates}
        return scorer

    def by_part(self, data: Any) -> list[tuple["Scorer", Any]]:
        """Each part's scorer, which has been `given` its covariates, and its data."""
        return [(self, data)]

    @abstractmethod
    def score(self, data: Any) -> Block:
        """The log scores of some steps: a C-contiguous float64 table without NaN or +inf."""

    def score_lanes(self, data: Any, arrange: Arrange) -> Floats:
        """The same scores as a new n×Q×LANES array, with the steps where `arrange` puts them."""
        return arrange(*self.score(data))

    def table_of(self, data: Any) -> Floats:
        """The same scores with a row for each step."""
        table, rows = self.score(data)
        return table.take(rows, axis=0)

    def summands(self, data: Any) -> Iterator[Floats]:
        """T×Q tables that add up to the scores, one for each column that is scored on its own."""
        yield self.table_of(data)

    def sample(self, path: Ints, random: np.random.Generator) -> Any:
        """An observation for each state of `path`, in a form that `read` takes and JSON holds."""
        raise Unsupported(f"The emission {self.type!r} has no law to draw observations from.")

    def density(self, feature: int, grid: Any) -> Floats:
        """len(grid)×Q: one feature's density or mass in each state, at the covariates' centres."""
        raise NotImplementedError


class RowScorer(Scorer):
    """A scorer whose observations are rows of numbers, with NaN where one is missing."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.width = rows, rows.axis.size
        self.features = rows.axis.names if rows.axis.noun == "feature" else None

    @property
    def columns(self) -> dict[str, str]:
        return dict.fromkeys(self.rows.axis.names or (), "number")

    def read(self, observations: Any, lenient: bool) -> Any:
        return self.rows.read(observations, lenient)


class TileScorer(RowScorer):
    """A family with a law, which a kernel scores a tile of steps at a time."""

    predicts = True
    slopes: Floats  # Q×N×C, where C may be 0

    @abstractmethod
    def score_into(self, tiling: Tiling, out: Floats) -> None:
        """Write the scores of these steps into `out`, by the family's kernel."""

    @abstractmethod
    def predict(self, data: Floats, weights: Floats) -> Floats:
        """T×N: each feature's mean, where the states have these T×Q probabilities."""

    @abstractmethod
    def tail(self, data: Floats, weights: Floats, upper: bool) -> Floats:
        """T×N: P(X < x) under the same mixture, or P(X > x), with half of P(X = x)."""

    def score(self, data: Floats) -> Block:
        out = np.empty((len(data), self.n_states))
        self.score_into(Tiling.of(data, self.covariates), out)
        return in_order(out)

    def score_lanes(self, data: Floats, arrange: Arrange) -> Floats:
        if data.shape[1] + len(self.covariates) > NARROW:
            return super().score_lanes(data, arrange)
        tiles, covariates = arrange(data, IN_ORDER), self.covariates
        if len(covariates):
            covariates = np.array([arrange(x[:, None], IN_ORDER).ravel() for x in covariates])
        out = on_cache_line(np.empty(len(tiles) * self.n_states * LANES + 8))
        tiling = Tiling(tiles.reshape(-1, LANES), covariates, len(tiles), True)
        self.score_into(tiling, out.reshape(-1, LANES))
        return out.reshape(-1, self.n_states, LANES)

    def shifts(self, path: Ints | None = None) -> Floats:
        """slopes·covariates: T×Q×N, or T×N along a path. The first axis is 1 without covariates."""
        if not self.slopes.shape[2]:
            return np.zeros((1, 1, 1) if path is None else (1, 1))
        if path is None:
            return np.tensordot(self.covariates, self.slopes, (0, 2))
        shifts: Floats = np.einsum("tnc,ct->tn", self.slopes[path], self.covariates)
        return shifts

    def density(self, feature: int, grid: Any) -> Floats:
        values, cell = np.asarray(grid, np.float64), self.rows.cell
        possible = (values >= cell.low) & (values <= cell.high)
        if cell.whole:
            possible &= values == values.round()
        data = np.full((len(values), self.rows.axis.size), np.nan)
        data[possible, feature] = values[possible]
        centred = self.given(np.zeros((self.slopes.shape[2], len(values))))
        densities: Floats = np.exp(centred.score(data)[0]) * possible[:, None]
        return densities


def mixed(weights: Floats, by_state: Floats) -> Floats:
    """Σⱼ weights[t][j]·by_state[…][t][j][n], in which a state without weight plays no part."""
    if not np.isfinite(by_state).all():
        by_state = np.where(weights[:, :, None] > 0, by_state, 0.0)
    sums: Floats = np.einsum("...q,...qn->...n", weights, by_state)
    return sums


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
