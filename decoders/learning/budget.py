"""What a fit may spend, and how it tells its caller what it is doing."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from decoders.common.cost import Cost, ignore
from decoders.common.limits import Limits
from decoders.common.stopping import may_stop


class Progress(NamedTuple):
    """An iteration has ended. Both counts begin at 1."""

    iteration: int
    objective: float
    start: int = 1
    starts: int = 1


@dataclass
class Budget:
    """A learner calls `admit` before it takes memory, and asks `spent` between iterations.

    `admit` is given the further bytes, and the operations that no deadline can interrupt.
    """

    limits: Limits
    seconds: float
    threads: int | None
    admit: Callable[[Cost], None]
    progress: Callable[[Progress], None] = ignore
    began: float = field(default_factory=time.monotonic)
    ran_out: bool = False

    def spent(self) -> bool:
        """Whether the time is up. Ask only with work left to do, since the report then says so."""
        may_stop()
        self.ran_out = time.monotonic() - self.began >= self.seconds
        return self.ran_out
