"""The transitions, laid out for vectors. Dense, banded and sparse models share the form.

Destinations are cut into panels of `LANES` states. The arcs into a panel are a list of strips: a
strip holds one weight for each lane, and says where each lane's arc comes from. Within a lane,
sources rise from strip to strip, so a strict comparison leaves a tie to the lowest state.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.memo import derived
from decoders.factors.transitions import DenseTransitions, Transitions
from decoders.simd.jit import Floats1, Floats3, Ints1, Ints2, inline
from decoders.simd.lanes import gather, item, load, splat
from decoders.simd.memory import aligned, padded
from decoders.simd.vector import LANES, Vector

# How a panel's strips name their sources, and the relative cost of a strip of each kind.
SHARED = 0  # one source for all lanes: a row of a dense matrix
SLANTED = 1  # lane k comes from source + k: a diagonal of a band
SCATTERED = 2  # a source for each lane
STRIP_COSTS = np.array([[1.0], [1.1], [LANES / 3]])

# A vector of scores has this many blank cells before state 0, and after the last panel.
MARGIN = LANES


class Strips(NamedTuple):
    weights: Floats1
    sources: Ints1
    origins: Floats1  # `sources` as floats, which reach a vector with no detour through a register
    panels: Ints2  # for each: its kind, its number of strips, its first weight, its first source
    stride: int  # cells from one strip's weights to the next's
    per_step: int  # cells from one matrix to the next; 0 where all steps are alike


def by_panels(tables: Floats3, fill: float) -> Floats1:
    """Q×D tables laid out as [table][panel][length - 1][lane], with `fill` in the spare lanes."""
    count, states, longest = tables.shape
    panels = padded(states) // LANES
    spread = np.full((count, panels * LANES, longest), fill)
    spread[:, :states] = tables
    laid = aligned(spread.size, 0.0)
    laid[:] = spread.reshape(count, panels, LANES, longest).transpose(0, 1, 3, 2).reshape(-1)
    return laid


def dense_strips(matrices: Floats3) -> Strips:
    """The strips of one Q×Q matrix, or of one for each step."""
    steps, states, _ = matrices.shape
    count = padded(states) // LANES
    # Small matrices by the million are not padded: spare lanes read on into the next strip.
    stride = min(states, LANES) if steps > 1 else LANES
    weights = aligned(steps * count * states * stride + LANES, -math.inf)
    laid = weights[:-LANES].reshape(steps, count, states, stride)
    for panel in range(count):
        columns = matrices[:, :, panel * LANES : (panel + 1) * LANES]
        laid[:, panel, :, : columns.shape[2]] = columns
    panels = np.array([(SHARED, states, panel * states * stride, 0) for panel in range(count)])
    per_step = count * states * stride if steps > 1 else 0
    return Strips(weights, np.arange(states), np.arange(float(states)), panels, stride, per_step)


def sparse_strips(states: int, sources: Ints1, targets: Ints1, weights: Floats1) -> Strips:
    """The strips of a list of arcs, with each panel in the kind that costs it least."""
    order = np.lexsort((sources, targets))
    sources, targets, weights = sources[order], targets[order], weights[order]
    count, span = padded(states) // LANES, states + MARGIN
    panel, lane = np.divmod(targets, LANES)
    rank = np.arange(len(targets)) - np.searchsorted(targets, targets)
    # Under each kind, arcs with one key share a strip.
    keys = panel * span + MARGIN + np.stack([sources, sources - lane, rank])
    counts = np.stack([np.bincount(np.unique(row) // span, minlength=count) for row in keys])
    kinds = (counts * STRIP_COSTS).argmin(axis=0)
    lengths = counts[kinds, np.arange(count)]
    key = keys[kinds[panel], np.arange(len(targets))]
    strip = np.unique(key, return_inverse=True)[1]
    laid = aligned(int(lengths.sum()) * LANES, -math.inf)
    laid[strip * LANES + lane] = weights

    first_strips = lengths.cumsum() - lengths
    widths = np.where(kinds == SCATTERED, LANES, 1)
    first_sources = (lengths * widths).cumsum() - lengths * widths
    scattered = kinds[panel] == SCATTERED
    named = np.zeros(int((lengths * widths).sum()), np.int64)
    at = first_sources[panel] + (strip - first_strips[panel]) * widths[panel] + lane * scattered
    named[at] = np.where(scattered, sources, key % span - MARGIN)
    panels = np.column_stack([kinds, lengths, first_strips * LANES, first_sources])
    return Strips(laid, named, named.astype(float), panels, LANES, 0)


@inline
def panel_of(strips: Strips, panel: int, matrix: int) -> tuple[int, int, int, int]:
    """A panel's kind, number of strips, first weight in this matrix, and first source."""
    panels, at = strips.panels, 4 * panel
    first_weight = item(panels, at + 2) + matrix * strips.per_step
    return item(panels, at), item(panels, at + 1), first_weight, item(panels, at + 3)


@inline
def arrivals(
    kind: int, sources: Ints1, first: int, strip: int, scores: Floats1, zero: int
) -> Vector:
    """The score at each lane's source. `scores[zero]` is that of state 0."""
    if kind == SCATTERED:
        return gather(scores, load(sources, first + strip * LANES) + zero)
    at = zero + item(sources, first + strip)
    return load(scores, at) if kind == SLANTED else splat(item(scores, at))


@derived
def strips_of(transitions: Transitions) -> Strips:
    if isinstance(transitions, DenseTransitions):
        return dense_strips(transitions.weights)
    arcs = transitions.sources, transitions.targets, transitions.weights
    return sparse_strips(transitions.n_states, *arcs)
