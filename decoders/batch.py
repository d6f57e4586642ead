"""`decode_batch`: many sequences under one model. One bad item spoils no other.

Neighbouring items are read as one concatenation and share one run of the Viterbi kernel. Those
with options of their own, and those beside a bad item, are decoded one by one.
"""

from collections.abc import Collection, Sequence
from itertools import chain, pairwise
from typing import Any, TypeAlias

import numpy as np

from decoders.algorithms.sweep import Sweep
from decoders.algorithms.viterbi import result_of
from decoders.batch_items import Item, items_of
from decoders.decoding import complete, cost, options_of, solve
from decoders.errors import StatepathError
from decoders.model import Model
from decoders.options import Options
from decoders.problem import pose
from decoders.result import Result
from decoders.threads import spread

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
    unknown_symbols: str = "error",
    arc_weights: str = "paper",
    threads: int | None = None,
) -> list[Outcome]:
    """A result for each sequence, in order; or in its place the error that `decode` would raise.

    `sequences` holds each one's observations, or a dict of `observations` and its own
    `allowed_states` and `step_transitions`. Instead, `observations` may be padded to B×T×…, with a
    B×T `mask` whose zeros remove steps. A large batch is spread over `threads`, by default one
    for each core.
    """
    options = options_of(algorithm, include, n_best, unknown_symbols, arc_weights)
    items = items_of(sequences, observations, mask)
    per_step = cost(model, 1024, algorithm="viterbi", include=include).operations / 1024
    work = np.cumsum([item.steps for item in items]) * per_step // PART_OPERATIONS
    cuts = [0, *(np.flatnonzero(np.diff(work)) + 1).tolist(), len(items)]
    parts = [items[first:stop] for first, stop in pairwise(cuts)]
    outcomes = spread(lambda part: _decode(model, part, options), parts, threads)
    return list(chain.from_iterable(outcomes))


def _decode(model: Model, items: list[Item], options: Options) -> list[Outcome]:
    if len(items) < 2 or options.algorithm != "viterbi":
        return [_alone(model, item, options) for item in items]
    if all(item.plain for item in items):
        try:
            return _together(model, items, options)
        except StatepathError:
            pass  # halving finds the bad items, and keeps the rest together
    half = len(items) // 2
    return _decode(model, items[:half], options) + _decode(model, items[half:], options)


def _alone(model: Model, item: Item, options: Options) -> Outcome:
    try:
        if item.fault:
            return item.fault
        data = model.emission.read(item.observations, options.unknown_symbols == "missing")
        return solve(pose(model, data, options, item.allowed_states, item.step_transitions))
    except StatepathError as error:
        return item.locate(error.with_traceback(None))


def _together(model: Model, items: list[Item], options: Options) -> list[Outcome]:
    data = _read(model, [item.observations for item in items], options.unknown_symbols == "missing")
    whole = pose(model, data, options)
    offsets = np.cumsum([0, *(item.steps for item in items)])
    sweep = Sweep(whole.factors, len(data), offsets, "trellis" in whole.include)
    sweep.run(whole.evidence)

    outcomes: list[Outcome] = []
    alike = not (whole.include or options.n_best)  # a bare path needs nothing of its own problem
    spans = zip(items, pairwise(offsets.tolist()), sweep.totals.tolist(), strict=True)
    for item, (first, stop), score in spans:
        if score == -np.inf:
            outcomes.append(_alone(model, item, options))
            continue
        result = result_of(sweep, slice(first, stop), score, whole.include)
        outcomes.append(
            complete(whole if alike else pose(model, data[first:stop], options), result)
        )
    return outcomes


def _read(model: Model, parts: list[Any], lenient: bool) -> Any:
    """The data of all parts, end to end. Parts of one form are joined first and read once."""
    if all(type(part) is list for part in parts):
        return model.emission.read(list(chain.from_iterable(parts)), lenient)
    if all(type(part) is str for part in parts):
        return model.emission.read("".join(parts), lenient)
    if all(type(part) is np.ndarray for part in parts):  # noqa: SIM102
        if len({(part.dtype, part.shape[1:]) for part in parts}) == 1:
            return model.emission.read(np.concatenate(parts), lenient)
    return model.emission.join([model.emission.read(part, lenient) for part in parts])
