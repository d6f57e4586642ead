"""Holds BLAS to one thread. More gain nothing here, and make rounding depend on their number."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

# The setting is the whole process's, so among fits that overlap the last one restores it.
_lock = threading.Lock()
_holders: set[object] = set()
_limit = ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    with _lock:
        if not _holders:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _holders.add(holder := object())
    try:
        yield
    finally:
        with _lock:
            _holders.remove(holder)
            if not _holders:
                _limit.close()
