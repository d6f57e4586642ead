"""What a job will take: upper estimates of its operations, memory and answer, before it runs.

The `of_…` functions take a request's fields unread. Where one is malformed they count nothing for
it, since the job will refuse it.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any
from weakref import ref

import numpy as np

from decoders.api import sample, transcripts
from decoders.api.algorithms import ALGORITHMS
from decoders.api.answers import ANSWERS
from decoders.api.options import Options, options_of
from decoders.common.cost import Cost
from decoders.learning.request import FitRequest
from decoders.model import drawing
from decoders.model.model import Model, check_loaded
from decoders.model.observations.columns import count_steps, is_by_column

# Python's share of each sequence in a batch.
ITEM = Cost(operations=50_000, bytes=2048, response_numbers=50)
# A cell of `step_transitions`, while it is checked or in all the layouts that algorithms make.
STEP_ARC = Cost(operations=100, bytes=80)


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
    options, size = options_of(algorithm, include, n_best), model.factors.size(steps, n_best or 0)
    if transcript is not None:
        aligning = options_of(algorithm, include, n_best, blank=blank)
        return _of_transcript(model, aligning, steps, transcript, False)
    size = size._replace(features=model.emission.width or 1)
    total = _of_scores(model, steps, 2) + ALGORITHMS[algorithm].cost(size)  # `step_scores` is one
    return sum((ANSWERS[part].cost(size) for part in options.query(model).include), total)


def of_sequence(model: Model, options: Options, fields: Mapping[str, Any]) -> Cost:
    """`fields` holds the `observations`, and whatever else `decode` takes for one sequence."""
    steps, per_step = length(fields.get("observations")), fields.get("step_transitions") is not None
    if (transcript := fields.get("transcript")) is None:
        total = _of_steps(model, options, steps)
    else:
        total = _of_transcript(model, options, steps, transcript, per_step)
    return total + _of_step_transitions(model, steps) if per_step else total


def of_batch(model: Model, options: Options, sequences: Any, observations: Any) -> Cost:
    items = observations if sequences is None else sequences
    total, lengths = Cost(), Counter[int]()
    if not isinstance(items, list):
        items, lengths[length(items, axis=1)] = [], length(items)
    for item in items:
        fields = item if isinstance(item, dict) and "observations" in item else None
        if fields and len(fields) > 1 + ("id" in fields):
            total += of_sequence(model, options, fields) + ITEM
        else:
            lengths[length(fields["observations"] if fields else item)] += 1
    each = ((_of_steps(model, options, steps or 1) + ITEM) * n for steps, n in lengths.items())
    return sum(each, total)


def of_stream(model: Model, fields: Mapping[str, Any]) -> Cost:
    steps, cursor = length(fields["observations"]), len(fields["cursor"] or "")
    sweep = cost(model, steps, include=["backpointers"])
    # The cursor may bring back a window of steps, and of segments that have yet to end.
    durations = model.factors.durations
    segments = 0 if durations is None else model.n_states * durations.longest
    size = 2 * sweep.bytes + 32 * segments + 16 * cursor
    total = Cost(sweep.operations + 40 * (cursor + segments), size, steps + cursor, steps)
    if fields["step_transitions"] is not None:
        total += _of_step_transitions(model, steps)
    return total


def of_sample(model: Model, steps: int) -> Cost:
    path = Cost(response_numbers=steps, steps=steps)
    return sample.cost(model, steps) + drawing.cost(model.emission, steps) + path


def of_fit(request: FitRequest) -> Cost:
    """Only the steps. The fit itself asks before each cost, once it knows the model's size."""
    return Cost(steps=sum(length(sequence.observations) for sequence in request.sequences))


def length(value: Any, axis: int = 0) -> int:
    """The length of a list, a string, an array or a packed array, along this axis."""
    if is_by_column(value):
        return count_steps(value)
    if isinstance(value, (list, tuple, str)):
        return len(value)
    if isinstance(value, np.ndarray):
        value = {"shape": list(value.shape)}
    shape = value.get("shape") if isinstance(value, dict) else None
    found = shape[axis] if isinstance(shape, list) and axis < len(shape) else 0
    return min(max(found, 0), 2**48) if isinstance(found, int) else 0


def _of_steps(model: Model, options: Options, steps: int) -> Cost:
    parts = None if options.include is None else frozenset(options.include)
    return _remembered(ref(model), steps, options.algorithm, parts, options.n_best)


@lru_cache(4096)  # Estimating a short decode takes half as long as doing it.
def _remembered(
    weak_model: ref[Model],
    steps: int,
    algorithm: str,
    parts: frozenset[str] | None,
    n_best: int | None,
) -> Cost:
    model = weak_model()
    assert model
    include = None if parts is None else sorted(parts)
    return cost(model, steps, algorithm=algorithm, include=include, n_best=n_best)


def _of_step_transitions(model: Model, count: int) -> Cost:
    """By their number: in the keyed form, a few bytes may stand for many matrices."""
    return STEP_ARC * (count * model.n_states * (model.n_states + 2))


def _of_scores(model: Model, steps: int, passes: int) -> Cost:
    """Reading the observations in slices, joining those, and scoring them in some passes."""
    width = 1 if model.emission.sparse else model.emission.width or 1
    scoring = passes * steps * model.n_states * model.emission.operations
    total = Cost(scoring, 16 * steps * width, steps=steps)
    if model.transition_slopes:  # each pass makes the matrices anew, a block at a time
        arcs, each = model.n_states**2, 60 + 4 * len(model.transition_slopes.covariates.terms)
        total += Cost(6 * steps * arcs * each) + STEP_ARC * min(steps * arcs, 2**16 + 2 * arcs)
    return total


def _of_transcript(
    model: Model, options: Options, steps: int, transcript: Any, per_step: bool
) -> Cost:
    entries = len(transcript) if hasattr(transcript, "__array__") else length(transcript)
    aligning = transcripts.cost(model, options, steps, entries, per_step)
    return _of_scores(model, steps, 8) + aligning
