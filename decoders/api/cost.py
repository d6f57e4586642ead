"""What a job will take: upper estimates of its operations, memory and answer, before it runs.

The `of_…` functions take a request's fields unread. Where one is malformed they count nothing for
it, since the job will refuse it.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any
from weakref import ref

import numpy as np

from decoders.api import candidates, sample, transcripts
from decoders.api.algorithms import ALGORITHMS
from decoders.api.answers import ANSWERS
from decoders.api.options import Options, options_of
from decoders.common.cost import Cost
from decoders.common.stopping import may_stop
from decoders.factors.emission_scores import block_steps
from decoders.learning.request import FitRequest
from decoders.model import drawing
from decoders.model.model import Model, check_loaded
from decoders.model.observations.columns import count_steps, is_by_column
from decoders.simd.vector import LANES

# Python's share of each sequence in a batch.
ITEM = Cost(operations=50_000, bytes=2048, response_numbers=50)
# A cell of `step_transitions`, while it is checked or in all the layouts that algorithms make.
STEP_ARC = Cost(operations=100, bytes=80)
# The most copies of a block's scores that live at once, as they are restricted and laid out.
BLOCK_TABLES = 5


def cost(
    model: Model,
    steps: int,
    *,
    algorithm: str = "viterbi",
    include: Collection[str] | None = None,
    n_best: int | None = None,
    transcript: Any = None,
    blank: str | int | None = None,
) -> Cost:
    """An upper estimate of what `decode` takes for a sequence of this many steps."""
    check_loaded(model)
    options = options_of(algorithm, include, n_best, blank=blank)
    return _of_alone(model, options, steps, {"transcript": transcript}) + _workspace(model, steps)


def of_sequence(model: Model, options: Options, fields: Mapping[str, Any]) -> Cost:
    """`fields` holds the `observations`, and whatever else `decode` takes for one sequence."""
    steps = length(fields.get("observations"))
    if listed := _of_candidates(model, options, fields):
        return listed
    if fields.get("transcript") is None is fields.get("step_transitions"):
        return _of_plain(model, options, steps, workspaces=1)
    return _of_alone(model, options, steps, fields) + _workspace(model, steps)


def of_batch(
    model: Model, options: Options, sequences: Any, observations: Any, threads: int = 1
) -> Cost:
    items = observations if sequences is None else sequences
    total, lengths = Cost(), Counter[int]()
    if not isinstance(items, list):
        items, lengths[length(items, axis=1)] = [], length(items)
    for item in items:
        may_stop()
        whole = isinstance(item, dict) and "observations" in item
        fields = item if whole else {"observations": item}
        if listed := _of_candidates(model, options, fields):
            total += listed
        elif len(fields) > 1 + ("id" in fields):
            total += _of_alone(model, options, length(fields["observations"]), fields)
        else:
            lengths[length(fields["observations"])] += 1
    each = (_of_plain(model, options, steps or 1) * n for steps, n in lengths.items())
    plain = sum(each, Cost())
    if not options.n_best:  # Sequences that are decoded end to end share their checkpoints.
        joined = _of_plain(model, options, plain.steps).bytes
        joined += (threads - 1) * _of_plain(model, options, max(lengths, default=0)).bytes
        plain = replace(plain, bytes=min(plain.bytes, joined))
    total += plain + ITEM * max(len(items), lengths.total())
    return total + _workspace(model, total.steps) * threads


def of_stream(model: Model, fields: Mapping[str, Any]) -> Cost:
    steps, cursor = length(fields["observations"]), len(fields["cursor"] or "")
    sweep = cost(model, steps, include=["backpointers"])
    # The cursor may bring back a window of steps, and of segments that have yet to end.
    durations = model.factors.durations
    segments = 0 if durations is None else model.n_states * durations.longest
    cursor += 11 * model.emission.history  # and it takes away the last values, for lags
    size = 2 * sweep.bytes + 32 * segments + 16 * cursor
    total = Cost(sweep.operations + 40 * (cursor + segments), size, steps + cursor, steps)
    if fields["step_transitions"] is not None:
        total += _of_step_transitions(model, steps)
    return total


def of_sample(model: Model, steps: int) -> Cost:
    path = Cost(0, 32 * model.factors.size(steps).arcs, steps, steps) + _workspace(model, steps)
    return path + sample.cost(model, steps) + drawing.cost(model.emission, steps)


def of_fit(request: FitRequest) -> Cost:
    """Only the steps. The fit itself asks before each cost, once it knows the model's size."""
    return Cost(steps=sum(length(sequence.observations) for sequence in request.sequences))


def length(value: Any, axis: int = 0) -> int:
    """The length of a list, a string, an array or a packed array, along this axis."""
    if isinstance(value, (list, tuple, str)):
        return len(value)
    if is_by_column(value):
        return count_steps(value)
    if isinstance(value, np.ndarray):
        value = {"shape": list(value.shape)}
    shape = value.get("shape") if isinstance(value, dict) else None
    found = shape[axis] if isinstance(shape, list) and axis < len(shape) else 0
    return min(max(found, 0), 2**48) if isinstance(found, int) else 0


def _of_alone(model: Model, options: Options, steps: int, fields: Mapping[str, Any]) -> Cost:
    """One sequence's decoding, without the workspace."""
    per_step = fields.get("step_transitions") is not None
    total = _of_step_transitions(model, steps) if per_step else Cost()
    if (transcript := fields.get("transcript")) is not None:
        entries = len(transcript) if hasattr(transcript, "__array__") else length(transcript)
        aligning = transcripts.cost(model, options, steps, entries, per_step)
        return total + _of_scores(model, steps, 8) + aligning
    size = model.factors.size(steps, options.n_best or 0)
    size = size._replace(features=model.emission.width or 1)
    total += _of_scores(model, steps, 2)  # `step_scores` scores again
    total += ALGORITHMS[options.algorithm].cost(size)
    return sum((ANSWERS[part].cost(size) for part in options.query(model).include), total)


def _of_candidates(model: Model, options: Options, fields: Mapping[str, Any]) -> Cost | None:
    """That of a sequence that is decoded as a lattice; None for any other."""
    if fields.get("transcript") is not None or options.blank is not None:
        return None
    given = map(fields.get, ("observations", "allowed_states", "step_transitions"))
    if (listing := candidates.listing_of(model, options, *given)) is None:
        return None
    total = candidates.cost(model, options, listing)
    if listing.keyed:
        return total + Cost(bytes=32 * model.n_states, steps=listing.steps)
    return total + _of_scores(model, listing.steps, 1) + _workspace(model, listing.steps)


def _of_plain(model: Model, options: Options, steps: int, workspaces: int = 0) -> Cost:
    parts = None if options.include is None else frozenset(options.include)
    return _remembered(ref(model), steps, workspaces, options.algorithm, parts, options.n_best)


@lru_cache(4096)  # Estimating a short decoding takes longer than doing it.
def _remembered(
    weak_model: ref[Model],
    steps: int,
    workspaces: int,
    algorithm: str,
    parts: frozenset[str] | None,
    n_best: int | None,
) -> Cost:
    model = weak_model()
    assert model
    options = options_of(algorithm, None if parts is None else sorted(parts), n_best)
    return _of_alone(model, options, steps, {}) + _workspace(model, steps) * workspaces


def _workspace(model: Model, steps: int) -> Cost:
    """What a thread needs however long the job: tables for one block, and a kernel's own arrays."""
    states, durations = model.factors.n_states, model.factors.durations
    block = min(steps, block_steps(states)) * (states + _width(model))
    running = 0 if durations is None else (states + LANES) * (durations.longest + LANES)
    return Cost(bytes=2**15 + 8 * (BLOCK_TABLES * block + 64 * states + 12 * running))


def _width(model: Model) -> int:
    return 1 if model.emission.sparse else model.emission.width or 1


def _of_step_transitions(model: Model, count: int) -> Cost:
    """By their number: in the keyed form, a few bytes may stand for many matrices."""
    return STEP_ARC * (count * model.n_states * (model.n_states + 2))


def _of_scores(model: Model, steps: int, passes: int) -> Cost:
    """Reading the observations in slices, joining those, and scoring them in some passes."""
    scoring = passes * steps * model.n_states * model.emission.operations
    total = Cost(scoring, 16 * steps * _width(model), steps=steps)
    if model.emission.by_name:  # Python reads each column
        total += Cost(10**5, 1024) * _width(model)
    if model.transition_slopes:  # each pass makes the matrices anew, a block at a time
        arcs, each = model.n_states**2, 60 + 4 * len(model.transition_slopes.covariates.terms)
        total += Cost(6 * steps * arcs * each) + STEP_ARC * (min(steps * arcs, 2**16) + 2 * arcs)
    return total
