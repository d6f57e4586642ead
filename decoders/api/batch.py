"""`decode_batch`: many sequences under one model. One bad item spoils no other.

Neighbouring items are read end to end and decoded as one problem, whose result is then split. Those
with options of their own, and those beside a bad item, are decoded one by one.
"""

from bisect import bisect
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any, TypeAlias

import numpy as np

from decoders.api import candidates
from decoders.api.algorithms import ALGORITHMS
from decoders.api.algorithms.viterbi import result_of
from decoders.api.batch_items import FIELDS, Items, items_of
from decoders.api.decode import decode_sequence
from decoders.api.options import Options, options_of
from decoders.api.posing import pose
from decoders.api.result import Result, split
from decoders.api.solving import complete
from decoders.common.threads import spread
from decoders.errors import StatepathError
from decoders.factors.emission_scores import block_steps
from decoders.inference.viterbi.best_paths import viterbi
from decoders.model.emissions.levels import LOWEST_PRECISE
from decoders.model.model import Model, check_loaded

Outcome: TypeAlias = Result | StatepathError

# A part of a batch takes a millisecond or two: enough to be worth a thread's while.
PART_OPERATIONS = 2**24


def decode_batch(
    model: Model,
    sequences: Sequence[Any] | None = None,
    *,
    observations: Any = None,
    mask: Any = None,
    algorithm: str = "viterbi",
    include: Collection[str] | None = None,
    n_best: int | None = None,
    blank: str | int | None = None,
    unknown_symbols: str = "error",
    arc_weights: str = "paper",
    threads: int | None = None,
) -> list[Outcome]:
    """A result for each sequence, in order; or in its place the error that `decode` would raise.

    `sequences` holds each one's observations, or a dict of `observations` and its own
    `allowed_states`, `step_transitions` and `transcript`. Instead, `observations` may be padded to
    B×T×…, with a B×T `mask` whose zeros remove steps. A large batch is spread over `threads`, by
    default one for each core.
    """
    check_loaded(model)
    options = options_of(algorithm, include, n_best, unknown_symbols, arc_weights, blank)
    items = items_of(sequences, observations, mask)
    steps, offsets, cuts = _part_steps(model, options), items.offsets, [0]
    while (first := cuts[-1]) < len(offsets) - 1:
        cuts.append(bisect(offsets, offsets[first] + steps, first + 2) - 1)
    parts = spread(lambda cut: _decode(model, items, *cut, options), [*pairwise(cuts)], threads)
    return list(chain.from_iterable(parts))


def _part_steps(model: Model, options: Options) -> int:
    """The most steps in a part of the batch, unless one sequence has more."""
    path = ALGORITHMS[options.algorithm].cost(model.factors.size(1024)).operations // 1024
    steps: int = PART_OPERATIONS // (path + model.n_states * model.emission.operations)
    # The scores should stay in the cache, and so should any tables of forward-backward.
    cached = block_steps(model.n_states) if options.query(model).outputs else 2 * model.span
    return min(steps, cached)


def _decode(model: Model, items: Items, first: int, stop: int, options: Options) -> list[Outcome]:
    if stop - first < 2 or not options.batches:
        return [_alone(model, items, index, options) for index in range(first, stop)]
    with suppress(StatepathError):
        observations = items.joined(first, stop)
        if observations is not None and not candidates.may_list(model, observations):
            return _together(model, items, first, stop, observations, options)
    # Halving sets apart the items that are bad or have options, and keeps the rest together.
    half = (first + stop) // 2
    return _decode(model, items, first, half, options) + _decode(model, items, half, stop, options)


def _alone(model: Model, items: Items, index: int, options: Options) -> Outcome:
    item = None
    try:
        item = items.one(index)
        return decode_sequence(model, options, *map(item.get, FIELDS))
    except StatepathError as error:
        error.__traceback__ = None
        # A fault in an option of the whole batch keeps its place, which is in no item.
        own = item is None or (error.path and error.path[0] in FIELDS)
        return items.locate(index, error) if own else error


def _together(
    model: Model, items: Items, first: int, stop: int, observations: Any, options: Options
) -> list[Outcome]:
    offsets = np.fromiter(items.offsets[first : stop + 1], np.int64) - items.offsets[first]
    data = model.emission.read_joined(observations, offsets, options.unknown_symbols == "missing")
    problem = pose(model, data, options, offsets=offsets)
    best = viterbi(problem.factors, problem.emissions, offsets, problem.query.include)
    # Alone, one without a path raises its error, and one with a huge score is levelled.
    lowest = LOWEST_PRECISE if model.levelled_copy else -np.inf
    if (lost := first + np.flatnonzero(best.scores <= lowest)).size:
        parts = pairwise(np.unique([first, *lost, *(lost + 1), stop]).tolist())
        return [one for part in parts for one in _decode(model, items, *part, options)]
    joined = complete(problem, result_of(best, problem.by_sequence(best.scores)))
    return [*split(joined, offsets)]
