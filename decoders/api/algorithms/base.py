"""What an algorithm provides."""

from collections.abc import Callable
from typing import NamedTuple

from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.cost import Cost, Size
from decoders.inference.forward_backward import Output


class Algorithm(NamedTuple):
    # The path over the factors' states, for a problem of one step or more.
    run: Callable[[Problem], Result]
    cost: Callable[[Size], Cost]
    ranks: bool = False  # whether `run` obeys `n_best`, and so fills the result's `alternatives`
    outputs: tuple[Output, ...] = ()  # what it reads of `problem.posteriors`
