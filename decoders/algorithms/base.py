"""What an algorithm provides."""

from collections.abc import Callable
from typing import NamedTuple

from decoders.problem import Problem
from decoders.result import Alternative, Result
from decoders.size import Cost, Size


class Algorithm(NamedTuple):
    # The path over the factors' states, for a problem of one step or more.
    run: Callable[[Problem], Result]
    cost: Callable[[Size], Cost]
    # The `n_best` best paths, where it can rank them. The first is that of the result.
    rank: Callable[[Problem, Result], list[Alternative]] | None = None
