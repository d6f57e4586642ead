"""Upper bounds on the bytes of an encoded answer, from the numbers that the core says it holds."""

from collections.abc import Iterable

import orjson

from app.encoding.results import Arrays
from decoders import Cost, Model, Options
from decoders.common.memo import derived

# The most that a float and a state's index take.
FLOAT_BYTES = {"json": 25, "packed": 11}
INDEX_BYTES = {"json": 7, "packed": 3}
# Segments and entities are never packed, so each may take this much more than its numbers do.
SPAN_BYTES = {"json": 0, "packed": 56}


def of_results(model: Model, cost: Cost, options: Options, form: Arrays) -> int:
    """Each number is a state in a path, a backpointer, or else is counted as a float."""
    states = cost.steps * (1 + (options.n_best or 0))
    floats = max(cost.response_numbers - cost.response_pointers - states, 0)
    size = cost.response_pointers * INDEX_BYTES[form] + floats * FLOAT_BYTES[form]
    parts = options.include
    if model.semi_markov or parts is None or "segments" in parts or "entities" in parts:
        size += states * SPAN_BYTES[form]
    return size + of_path(model, states, form)


def of_path(model: Model, steps: int, form: Arrays) -> int:
    """A state's name may be long, and stands in the path and again in a segment."""
    return steps * (INDEX_BYTES[form] + 2 * _longest_state(model))


def of_sample(model: Model, cost: Cost, form: Arrays) -> int:
    symbols = cost.steps * sum(map(_longest, model.emission.texts))
    return of_path(model, cost.steps, form) + symbols + cost.response_numbers * FLOAT_BYTES["json"]


@derived
def _longest_state(model: Model) -> int:
    return _longest(model.states or ())


def _longest(names: Iterable[str]) -> int:
    return max(map(len, map(orjson.dumps, names)), default=0)
