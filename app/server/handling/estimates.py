"""What a request will take, known before it runs, since a kernel cannot be cancelled."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import ref

import numpy as np
import orjson

import decoders
from app.server.runtime.settings import Settings, past_limit
from app.server.schemas.requests import BatchRequest, DecodeRequest, SampleRequest, StreamRequest
from decoders import FitRequest, Model
from decoders.api import sample as sampling
from decoders.errors import TooLarge

# Work below both bounds takes a millisecond or so, and stays on the event loop.
SMALL_OPERATIONS = 10**7
SMALL_BYTES = 2**21

# The most that a float and a state index take in a response.
FLOAT_BYTES = {"json": 25, "packed": 11}
INDEX_BYTES = {"json": 7, "packed": 3}
# Python's share of each sequence in a batch.
ITEM_BYTES = 2048
ITEM_OPERATIONS = 50_000
ITEM_NUMBERS = 50
# A cell of `step_transitions`, while it is checked or in all the layouts that algorithms make.
ARC_BYTES = 80

SEND_LESS = "Send less at a time."
ASK_FOR_LESS = (
    'Narrow `include` (`[]` gives the bare path), or pack the arrays: "arrays": "packed".'
)


class Estimate(NamedTuple):
    steps: int
    operations: int
    bytes: int
    response_numbers: int = 0
    advice: str = SEND_LESS  # What to change if the memory is too much.

    def is_small(self) -> bool:
        return self.operations <= SMALL_OPERATIONS and self.bytes <= SMALL_BYTES

    def check(self, settings: Settings) -> None:
        if self.steps > settings.max_steps:
            raise TooLarge(past_limit("There are too many steps", settings.max_steps, "max_steps"))
        if self.operations > settings.max_operations:
            what = "This request needs too many operations"
            raise TooLarge(past_limit(what, settings.max_operations, "max_operations"))


def of_decode(model: Model, request: DecodeRequest) -> Estimate:
    steps = length(request.observations)
    matrices = 0 if request.step_transitions is None else steps
    return _with_matrices(_decoding(model, steps, request), model, matrices)


def of_batch(model: Model, request: BatchRequest) -> Estimate:
    lengths = _batch_lengths(request)
    each = [(_decoding(model, steps, request), count) for steps, count in lengths.items()]
    total = Estimate(
        sum(max(one.steps, 1) * count for one, count in each),
        sum((one.operations + ITEM_OPERATIONS) * count for one, count in each),
        sum((one.bytes + ITEM_BYTES) * count for one, count in each),
        sum((one.response_numbers + ITEM_NUMBERS) * count for one, count in each),
        max((one for one, _ in each), default=Estimate(0, 0, 0)).advice,
    )
    items: list[Any] = request.sequences if isinstance(request.sequences, list) else []
    own = (i for i in items if isinstance(i, dict) and i.get("step_transitions") is not None)
    return _with_matrices(total, model, sum(length(item.get("observations")) for item in own))


def of_stream(model: Model, request: StreamRequest) -> Estimate:
    steps, cursor = length(request.observations), len(request.cursor or "")
    cost = decoders.cost(model, steps, include=["backpointers"])
    # The cursor may bring back a window of steps, and of segments that have yet to end.
    lengths = model.factors.durations
    segments = 0 if lengths is None else model.n_states * lengths.longest
    size = 2 * cost.bytes + 32 * segments + 16 * cursor
    size += (steps + cursor) * _state_bytes(model, request.arrays)
    estimate = Estimate(steps, cost.operations + 40 * (cursor + segments), size)
    return _with_matrices(estimate, model, 0 if request.step_transitions is None else steps)


def of_sample(model: Model, request: SampleRequest) -> Estimate:
    steps, width = request.length, model.emission.width or 1
    size = width * (32 + FLOAT_BYTES["json"]) + _state_bytes(model, request.arrays)
    size += _longest(model.emission.symbols or ())
    path = sampling.cost(model, steps)
    return Estimate(steps, path.operations + 500 * steps * width, path.bytes + steps * size)


def of_fit(request: FitRequest) -> Estimate:
    """Only the steps. The fit itself asks before each cost, once it knows the model's size."""
    return Estimate(sum(length(sequence.observations) for sequence in request.sequences), 0, 0)


def length(value: Any, axis: int = 0) -> int:
    """The length of something not yet validated; 0 if it has none, for the core will refuse it."""
    if isinstance(value, (list, str)):
        return len(value)
    if isinstance(value, np.ndarray):
        value = {"shape": list(value.shape)}
    shape = value.get("shape") if isinstance(value, dict) else None
    found = shape[axis] if isinstance(shape, list) and axis < len(shape) else 0
    return min(max(found, 0), 2**48) if isinstance(found, int) else 0


def _decoding(model: Model, steps: int, request: DecodeRequest | BatchRequest) -> Estimate:
    include = None if request.include is None else frozenset(request.include)
    return _remembered(
        ref(model), steps, request.algorithm, include, request.n_best, request.arrays
    )


@lru_cache(4096)  # Estimating a short decode takes half as long as doing it.
def _remembered(
    weak_model: ref[Model],
    steps: int,
    algorithm: str,
    include: frozenset[str] | None,
    n_best: int | None,
    form: str,
) -> Estimate:
    model = weak_model()
    assert model
    parts = None if include is None else sorted(include)
    cost = decoders.cost(model, steps, algorithm=algorithm, include=parts, n_best=n_best)
    has_table = algorithm == "viterbi" and (include is None or "backpointers" in include)
    indices = steps * model.n_states * has_table * (1 + model.semi_markov)
    names = steps * (1 + (n_best or 0))
    floats = max(cost.response_numbers - indices - names, 0)
    tables = indices * INDEX_BYTES[form] + floats * FLOAT_BYTES[form]
    size = cost.bytes + tables + names * _state_bytes(model, form)
    advice = ASK_FOR_LESS if tables else SEND_LESS
    return Estimate(steps, cost.operations, size, cost.response_numbers, advice)


def _with_matrices(estimate: Estimate, model: Model, count: int) -> Estimate:
    """Add `step_transitions` by their number. In the keyed form, a few bytes may stand for them."""
    if not count:
        return estimate
    cells = count * model.n_states * (model.n_states + 2)
    return estimate._replace(
        operations=estimate.operations + 100 * cells, bytes=estimate.bytes + ARC_BYTES * cells
    )


def _batch_lengths(request: BatchRequest) -> Counter[int]:
    """How many sequences there are of each length."""
    items = request.observations if request.sequences is None else request.sequences
    if not isinstance(items, list):
        return Counter({length(items, axis=1): length(items)})
    return Counter(length(i.get("observations", i) if isinstance(i, dict) else i) for i in items)


def _state_bytes(model: Model, form: str) -> int:
    """For a state in the path and again in a segment; a name may be long."""
    return INDEX_BYTES[form] + 2 * _longest_state(ref(model))


@lru_cache(256)  # A batch asks for each length, and a model may have 100,000 names.
def _longest_state(weak_model: ref[Model]) -> int:
    model = weak_model()
    assert model
    return _longest(model.states or ())


def _longest(names: Iterable[str]) -> int:
    return max(map(len, map(orjson.dumps, names)), default=0)
