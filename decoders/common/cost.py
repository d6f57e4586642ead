"""The size of a job and an estimate of its cost, which a service needs before it runs one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias


class Size(NamedTuple):
    steps: int  # T
    states: int  # Q; for a second-order chain, the number of pairs
    arcs: int
    longest: int  # D, or T if that is less; 0 for a chain
    n_best: int  # 0 where no alternatives are asked for
    features: int = 1  # N

    @property
    def cells(self) -> int:
        return self.steps * self.states

    @property
    def pass_operations(self) -> int:
        """Those of one pass of a recursion over the sequence."""
        return self.steps * (self.arcs + (self.states + 16) * (self.longest + 8))

    @property
    def candidates(self) -> int:
        """The number of paths, or of their divisions into segments. It saturates past 2⁶⁴."""
        choices: int = (self.states + (self.longest > 0)) ** min(max(self.steps - 1, 0), 64)
        return self.states * choices

    def of_alternatives(self, most: int = 2**64) -> "Cost":
        """The cost of handing over the `n_best` paths, each with its segments."""
        count = min(self.n_best, self.candidates, most)
        numbers = count * (self.steps * (4 if self.longest else 1) + 12)  # 12 for its frame
        return Cost(60_000 * count + 20 * numbers, 1024 * count + 16 * numbers, numbers)


@dataclass(frozen=True, slots=True)
class Cost:
    """An upper estimate. An operation is one vector lane's add-and-max, about 0.1 ns."""

    operations: int = 0
    bytes: int = 0
    response_numbers: int = 0
    steps: int = 0
    response_pointers: int = 0  # those of its numbers that are backpointers, and so short

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.operations + other.operations,
            self.bytes + other.bytes,
            self.response_numbers + other.response_numbers,
            self.steps + other.steps,
            self.response_pointers + other.response_pointers,
        )

    def __mul__(self, n: int) -> "Cost":
        return Cost(
            n * self.operations,
            n * self.bytes,
            n * self.response_numbers,
            n * self.steps,
            n * self.response_pointers,
        )


# Told of each cost before it is incurred. It may raise, and so end the job.
Admit: TypeAlias = Callable[[Cost], None]


def ignore(_: object) -> None:
    """Stands in for a callback that was not given."""
