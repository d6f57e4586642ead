"""Upper bounds on the bytes of an encoded answer, from the numbers that the core says it holds."""

from collections.abc import Iterable

import orjson

from app.encoding.results import Arrays
from decoders import Cost, Model, Options
from decoders.common.memo import derived

# The most that a float and a state's index take.
FLOAT_BYTES = {"json": 25, "packed": 11}
INDEX_BYTES = {"json": 7, "packed": 3}


def of_results(model: Model, cost: Cost, options: Options, form: Arrays) -> int:
    """Each number is a state in a path, a backpointer, or else is counted as a float."""
    states = cost.steps * (1 + (options.n_best or 0))
    others = max(cost.response_numbers - states, 0)
    pointers = 0
    if options.algorithm == "viterbi" and "backpointers" in options.query(model).include:
        pointers = min(cost.steps * model.n_states * (1 + model.semi_markov), others)
    tables = pointers * INDEX_BYTES[form] + (others - pointers) * FLOAT_BYTES[form]
    return of_path(model, states, form) + tables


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
