"""`viterbi`: the best path of each sequence in a batch, and the tables behind it."""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Array, Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.outliers import rounded
from decoders.inference.viterbi.backpointers import tables_of, trace_back
from decoders.inference.viterbi.frontier import Frontier, total
from decoders.inference.viterbi.recursion import Sweep
from decoders.inference.viterbi.split_recursion import run_split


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
) -> BestPaths:
    """Sequence n has the steps from `offsets[n]` up to `offsets[n + 1]`; by default there is one.

    `wanted` may name "backpointers" and "trellis".
    """
    offsets = np.array((0, emissions.steps)) if offsets is None else offsets
    return best_paths(swept(factors, emissions, offsets, "trellis" in wanted), wanted)


def swept(factors: Factors, emissions: EmissionScores, offsets: Ints, trellis: bool) -> Sweep:
    sweep = Sweep(factors, emissions.steps, offsets, trellis)
    sweep.run(emissions, range(emissions.steps))
    for sequence in np.isnan(sweep.totals[:-3]).nonzero()[0]:
        sweep.totals[sequence] = _with_split_scores(sweep, emissions, *offsets[sequence:][:2])
    return sweep


def _with_split_scores(sweep: Sweep, emissions: EmissionScores, begin: int, end: int) -> float:
    """Do one sequence of the sweep again, and return its score."""
    before = Frontier.at_start(sweep.factors).scores
    after, taken = run_split(sweep, emissions, range(begin, end), before, begin, end)
    state, _, score = Frontier(end - begin, after).best(sweep.factors, ended=True)
    if state >= 0:
        trace_back(sweep.backpointers, begin, end, state, 0, sweep.path, sweep.segmentation)
    return total([taken, score])


def best_paths(sweep: Sweep, wanted: Collection[str]) -> BestPaths:
    factors, sources, lengths, trellis = sweep.factors, None, None, None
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
    return BestPaths(sweep.path, sweep.totals[:-3], segmentation, sources, lengths, trellis)


def _with_shifts(sweep: Sweep) -> Floats:
    """δ with all that was taken out of it put back."""
    trellis: Floats = sweep.trellis[0]
    if len(sweep.trellis) == 1 and not sweep.shifts.any():
        return trellis
    taken = np.hstack([sweep.shifts[:, a:b].cumsum(axis=1) for a, b in pairwise(sweep.offsets)])
    return rounded(
        trellis + taken[0],
        sweep.trellis[1:].sum(axis=0) + taken[1] + taken[2] if len(sweep.trellis) > 1 else taken[1],
    )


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
