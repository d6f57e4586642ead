"""How a process knows, without asking the database each time, that an id still means one model.

A reader trusts an answer for `SECONDS` from the moment *before* it asked. A writer waits that long
*after* its commit, and only then acknowledges. So by the acknowledgement every lease on the old
model has run out, in every process. Only durations are compared: clocks need not agree.
"""

import time

# Not a setting: all processes that share a database must use the same figure.
SECONDS = 0.2
CLOCK_RATE_MARGIN = 1.05
MOST_LEASES = 10_000


class Leases:
    """Thread-safe. The absence of a model is never leased, so a new id works at once."""

    def __init__(self) -> None:
        self._leases: dict[str, tuple[str, float]] = {}

    def grant(self, model_id: str, digest: str, *, asked_at: float) -> None:
        if len(self._leases) >= MOST_LEASES:  # All but a few have run out.
            self._leases.clear()
        self._leases[model_id] = digest, asked_at + SECONDS

    def digest(self, model_id: str) -> str | None:
        """The id's digest while its lease lasts."""
        digest, expiry = self._leases.get(model_id, (None, 0.0))
        return digest if time.monotonic() < expiry else None


def outwait() -> None:
    """Return when every lease that exists now, anywhere, has run out."""
    time.sleep(SECONDS * CLOCK_RATE_MARGIN)
