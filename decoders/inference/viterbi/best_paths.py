"""`viterbi`: the best path of each sequence in a batch, and the tables behind it."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Array, Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.viterbi.backpointers import tables_of
from decoders.inference.viterbi.recursion import Sweep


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
    return sweep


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
        trellis = sweep.trellis.reshape(-1, factors.n_states)
        if factors.second_order:
            trellis = _by_pair(trellis, factors.n_labels, sweep.offsets)
    segmentation = sweep.segmentation if factors.durations else None
    return BestPaths(sweep.path, sweep.scores, segmentation, sources, lengths, trellis)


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
