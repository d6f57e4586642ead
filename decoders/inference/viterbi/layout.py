"""The factors and the steps, as Viterbi's kernels take them."""

from typing import NamedTuple

from decoders.common.memo import derived
from decoders.factors.factors import Factors
from decoders.inference.outliers import LARGE
from decoders.inference.paths import duration_tables
from decoders.inference.strips import SHARED, Strips, strips_of
from decoders.inference.viterbi.pruning import Bounds, bounds_of
from decoders.inference.viterbi.semi_markov import (
    NO_DURATION_LAYOUT,
    DurationLayout,
    duration_layout,
)
from decoders.simd.jit import Floats1, Floats2, Ints1
from decoders.simd.vector import LANES

FEW_STATES = 12  # a chain of so many can be run in stretches, which meet sooner at a short period
SHORT_PERIOD, LONG_PERIOD = 8, 64


class ViterbiLayout(NamedTuple):
    start: Floats1
    end: Floats1
    strips: Strips
    bounds: Bounds
    durations: DurationLayout
    n_labels: int
    period: int  # the steps from one centring of δ to the next
    modest: bool  # whether no factor is above `LARGE`, as could lift a path from far behind
    narrow: bool  # whether it is a dense chain whose states fit one vector


class Steps(NamedTuple):
    """The steps from `low` up to `high`, within the sequence from `begin` up to `end`."""

    low: int
    high: int
    begin: int
    end: int
    first: int  # that of their block, in which b[t] is `table[rows[t - first]]`
    table: Floats2
    rows: Ints1
    levels: bool  # whether any step of the block may have a level


def period_of(factors: Factors) -> int:
    few = factors.durations is None and factors.n_states <= FEW_STATES
    return SHORT_PERIOD if few else LONG_PERIOD


@derived
def layout_of(factors: Factors) -> ViterbiLayout:
    strips = strips_of(factors.transitions)
    kind, sources, _, _ = strips.panels[0].tolist()
    tables = factors.start, factors.end, factors.transitions.weights, duration_tables(factors)
    return ViterbiLayout(
        factors.start,
        factors.end,
        strips,
        bounds_of(factors.transitions),
        duration_layout(factors.durations) if factors.durations else NO_DURATION_LAYOUT,
        factors.n_labels,
        period_of(factors),
        modest=all(table.max(initial=0) <= LARGE for table in tables),
        narrow=kind == SHARED and sources == factors.n_states <= LANES and not factors.durations,
    )
