"""What an algorithm provides."""

from collections.abc import Callable
from typing import NamedTuple

from decoders.api.problem import Problem
from decoders.api.result import Result
from decoders.common.cost import Cost, Size
from decoders.inference.forward_backward import Output
from decoders.inference.paths import Alternative


class Algorithm(NamedTuple):
    # The path over the factors' states, for a problem of one step or more.
    run: Callable[[Problem], Result]
    cost: Callable[[Size], Cost]
    # The `n_best` best paths, where it can rank them. The first is that of the result.
    rank: Callable[[Problem, Result], list[Alternative]] | None = None
    outputs: tuple[Output, ...] = ()  # what it reads of `problem.posteriors`
