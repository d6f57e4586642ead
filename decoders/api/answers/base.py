"""What an optional part of the result provides."""

from collections.abc import Callable
from typing import NamedTuple

from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.cost import Cost, Size
from decoders.inference.forward_backward import Output


class Answer(NamedTuple):
    # Sets its fields of a result, whose path may be empty and is still over the factors' states.
    fill: Callable[[Problem, Result], None] | None
    cost: Callable[[Size], Cost]
    outputs: tuple[Output, ...] = ()  # what it reads of `problem.posteriors`
    batches: bool = False  # whether `fill` takes many sequences at once, end to end in one result
