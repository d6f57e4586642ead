"""`viterbi`: the best path of each sequence in a batch, and the tables behind it."""

import math
from collections.abc import Collection
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Array, Floats, Ints
from decoders.common.memo import derived
from decoders.factors.emission_scores import BLOCK_CELLS, EmissionScores, block_steps
from decoders.factors.factors import Factors
from decoders.factors.transitions import SPARSE_STATES
from decoders.inference.outliers import rounded
from decoders.inference.viterbi.backpointers import LONG, SHORT, tables_of, trace_back
from decoders.inference.viterbi.frontier import Frontier, at_start, total
from decoders.inference.viterbi.layout import layout_of
from decoders.inference.viterbi.narrow import narrow_path
from decoders.inference.viterbi.pieces import LongSequence, is_short, shortest_in_pieces
from decoders.inference.viterbi.recursion import Sweep
from decoders.inference.viterbi.split_recursion import run_split
from decoders.simd.memory import keep_pages
from decoders.simd.vector import LANES


class BestPaths(NamedTuple):
    """All but `scores` have a row for each step, with the sequences end to end.

    The tables are T×Q, or [t][previous][current] for a second-order chain, and None unless wanted.
    """

    path: Ints  # over the factors' states
    scores: Floats  # one for each sequence; -inf where it has no path, and its steps hold anything
    segmentation: Ints | None  # if semi-Markov: each segment's length at its last step, else 0
    backpointers: Array | None = None  # the state before the best segment that ends in the cell
    durations: Array | None = None  # if semi-Markov, with `backpointers`: that segment's length
    trellis: Floats | None = None  # δ


def viterbi(
    factors: Factors,
    emissions: EmissionScores,
    offsets: Ints | None = None,
    wanted: Collection[str] = (),
    threads: int | None = 1,
) -> BestPaths:
    """Sequence n has the steps from `offsets[n]` up to `offsets[n + 1]`; by default there is one.

    `wanted` may name "backpointers" and "trellis", or "compact_path" for the smallest integer type.
    A long sequence is spread over `threads`; None stands for one on each core.
    """
    steps, semi_markov = emissions.steps, factors.durations is not None
    sources = "backpointers" in wanted
    offsets = np.array((0, steps)) if offsets is None else offsets
    if "compact_path" not in wanted:  # the path, a table as long, and a block of scores with its ψ
        keep_pages(2 * steps + 2 * min(steps * factors.n_states, BLOCK_CELLS))
    if is_short(factors, steps) or "trellis" in wanted or (sources and semi_markov):
        return packaged(swept(factors, emissions, offsets, "trellis" in wanted), wanted)
    if sources or len(offsets) > 2:
        return packaged(_in_turn(factors, emissions, offsets, sources, threads), wanted)
    path, cuts = np.empty(steps, _path_type(factors, wanted)), np.empty(steps * semi_markov, LONG)
    score = LongSequence(factors, emissions, range(steps), path, cuts, None).decode(threads)
    return BestPaths(path, np.array([score]), cuts if semi_markov else None)


@derived
def short_steps(factors: Factors) -> int:
    """The length below which `short_path` is the quickest way, and too quick to need stopping."""
    if not factors.plain_chain or factors.transitions.per_step or factors.n_states >= SPARSE_STATES:
        return 0
    return min(block_steps(factors.n_states), shortest_in_pieces(factors))


def short_path(factors: Factors, table: Floats, rows: Ints) -> tuple[Ints, float, Array]:
    """The path, score and flat ψ of a sequence in one block, with the least work in Python.

    A score of -inf, or of NaN where digits were lost, leaves the rest without meaning.
    """
    layout, steps = layout_of(factors), len(rows)
    if layout.narrow and layout.modest:
        path, sources = np.empty(steps, LONG), np.empty(steps * factors.n_states + LANES, SHORT)
        return path, narrow_path(layout, table, rows, sources, path), sources
    sweep = Sweep(factors, steps, np.array((0, steps), LONG))
    sweep.run_block(layout, table, rows, 0)
    return sweep.path, sweep.scores.item(), sweep.backpointers.cells


def swept(factors: Factors, emissions: EmissionScores, offsets: Ints, trellis: bool) -> Sweep:
    """One run of the recursion over all sequences, which keeps its tables."""
    sweep = Sweep(factors, emissions.steps, offsets, trellis)
    sweep.run(emissions, range(emissions.steps))
    return _made_sure(sweep, emissions)


def _in_turn(
    factors: Factors, emissions: EmissionScores, offsets: Ints, sources: bool, threads: int | None
) -> Sweep:
    """A sweep's tables, with each long sequence done in pieces and the others swept."""
    sweep, done = Sweep(factors, emissions.steps, offsets), 0
    for sequence in (offsets[1:] - offsets[:-1] >= shortest_in_pieces(factors)).nonzero()[0]:
        begin, end = offsets[sequence : sequence + 2].tolist()
        sweep.run(emissions, range(done, begin), done)
        table = tables_of(sweep.backpointers)[0, begin:end] if sources else None
        arrays = sweep.path[begin:end], sweep.segmentation[begin:end], table
        long = LongSequence(factors, emissions, range(begin, end), *arrays)
        sweep.scores[sequence] = long.decode(threads)
        done = end
    sweep.run(emissions, range(done, emissions.steps), done)
    return _made_sure(sweep, emissions)


def _made_sure(sweep: Sweep, emissions: EmissionScores) -> Sweep:
    """Do each sequence again, on `Split` scores, whose path may have lost its digits."""
    factors, scores = sweep.factors, sweep.scores
    if len(scores) == 1 and not math.isnan(scores.item()):  # it spares a short call a microsecond
        return sweep
    for sequence in np.isnan(scores).nonzero()[0].tolist():
        begin, end = sweep.offsets[sequence : sequence + 2]
        before = at_start(factors).scores
        after = run_split(sweep, emissions, range(begin, end), begin, sequence, before)
        state, _, score = Frontier(end - begin, after).best(factors, ended=True)
        if state >= 0:
            trace_back(sweep.backpointers, begin, end, state, 0, sweep.path, sweep.segmentation)
        scores[sequence] = total([sweep.taken, score])
    return sweep


def _path_type(factors: Factors, wanted: Collection[str]) -> np.dtype[Any]:
    return np.min_scalar_type(factors.n_states - 1) if "compact_path" in wanted else LONG


def packaged(sweep: Sweep, wanted: Collection[str]) -> BestPaths:
    """A finished sweep's paths, with the tables that are `wanted`."""
    factors = sweep.factors
    sources = lengths = trellis = None
    if "backpointers" in wanted:
        tables = tables_of(sweep.backpointers)
        sources = tables[0]
        if factors.durations:
            sources, lengths = _by_segment_end(*tables), tables[1]
        elif factors.second_order:
            sources = _before_previous(sources, factors.n_labels)
    if "trellis" in wanted:
        trellis = _with_shifts(sweep)
        if factors.second_order:
            trellis = _by_pair(trellis, factors.n_labels, sweep.offsets)
    segmentation = sweep.segmentation if factors.durations else None
    path = sweep.path.astype(_path_type(factors, wanted), copy=False)
    return BestPaths(path, sweep.scores, segmentation, sources, lengths, trellis)


def _with_shifts(sweep: Sweep) -> Floats:
    """δ with all that was taken out of it put back."""
    trellis: Floats = sweep.trellis[0]
    if len(sweep.trellis) == 1 and not sweep.shifts.any():
        return trellis
    taken = np.hstack([sweep.shifts[:, a:b].cumsum(axis=1) for a, b in pairwise(sweep.offsets)])
    huge = sweep.trellis[1:].sum(axis=0) + taken[1] + taken[2]
    return rounded(trellis + taken[0], huge)


def _by_segment_end(sources: Array, lengths: Array) -> Array:
    """Move each segment's source from its first step, where it was found, to its last."""
    steps, states = lengths.shape
    starts = np.arange(states, (steps + 1) * states).reshape(steps, states)
    starts -= lengths.astype(np.int64) * states
    return np.where(lengths > 0, sources.take(starts, mode="clip"), -1)


def _before_previous(sources: Array, q: int) -> Array:
    """From pointers to pairs, pointers to the label before the previous one."""
    pairs = sources.reshape(len(sources), q + 1, q)[:, :q]
    return np.where(pairs < q * q, pairs // q, -1)


def _by_pair(trellis: Floats, q: int, offsets: Ints) -> Floats:
    """A sequence's first step has no previous state, so its scores stand in every row."""
    cube = trellis.reshape(len(trellis), q + 1, q)
    pairs, firsts = cube[:, :q].copy(), offsets[offsets < len(trellis)]
    pairs[firsts] = cube[firsts, q:]
    return pairs
