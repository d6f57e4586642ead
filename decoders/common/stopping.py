"""Lets a caller stop long work. A kernel cannot be interrupted, so work asks between its blocks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_checks: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("checks", default=())


@contextmanager
def stopped_by(check: Callable[[], None]) -> Iterator[None]:
    """Within this block, work calls `check` now and then, and ends with whatever that raises."""
    token = _checks.set((*_checks.get(), check))
    try:
        yield
    finally:
        _checks.reset(token)


def may_stop() -> None:
    """Call this between blocks of work that take some tens of milliseconds at most."""
    for check in _checks.get():
        check()
