"""Admission: a worker's threads, queue and memory budget, and each request's share of them.

Work starts on the event loop, where a small job costs less than a hop to a thread would. It admits
each cost before it incurs it. Once the costs are no longer small, the request queues for a thread,
begins that work again there, and keeps the thread until its answer is encoded. On a thread, work
stops between blocks when the client has gone. Nothing waits for memory, so nothing can deadlock.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app.server.runtime import metrics
from app.server.runtime.settings import MB, Settings, past_limit
from decoders import Cost
from decoders.common.service_errors import Overloaded
from decoders.common.stopping import stopped_by
from decoders.errors import TooLarge

# Work within both bounds takes a millisecond or so. It runs however busy the worker is.
SMALL_OPERATIONS = 10**7
SMALL_BYTES = 2**22

SEND_LESS = "Send less at a time."
QUEUE_FULL = "The queue of large requests is full. Try again shortly."

T = TypeVar("T")


class _NeedsThread(Exception):
    """Work on the event loop has turned out to be large."""


class _Stopped(Exception):
    """Ends work on a thread. It is no `StatepathError`, which a batch would take for an item's."""


class Pool:
    """What the large jobs of one worker share."""

    def __init__(self, settings: Settings, threads: int) -> None:
        self.settings = settings
        self.executor = ThreadPoolExecutor(threads, "job")
        self.interrupted = False  # Once set, every job stops.
        self._turns = asyncio.Semaphore(threads)
        self._waiting = 0
        self._reserved = 0
        self._lock = threading.Lock()

    def reserve(self, size: int) -> None:
        """Take bytes from the budget, or give them back if negative. Safe on any thread."""
        with self._lock:
            if self._reserved + size > self.settings.memory_bytes:
                raise Overloaded("Other requests hold the memory budget. Try again shortly.")
            self._reserved += size
            metrics.RESERVED_BYTES.set(self._reserved)

    def check_queue(self) -> None:
        if self._turns.locked() and self._waiting >= self.settings.max_queue:
            raise Overloaded(QUEUE_FULL)

    async def enter(self, gone: asyncio.Task[None]) -> None:
        """Wait for a thread, unless the queue is full or the client is `gone` first."""
        self.check_queue()
        if self._turns.locked():
            await self._queue(gone)
        else:
            await self._turns.acquire()
        metrics.RUNNING.inc()

    def leave(self) -> None:
        metrics.RUNNING.dec()
        self._turns.release()

    async def _queue(self, gone: asyncio.Task[None]) -> None:
        turn = asyncio.create_task(self._turns.acquire())
        self._waiting += 1
        try:
            with metrics.QUEUED.track_inprogress():
                await asyncio.wait([turn, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._waiting -= 1
            dropped = turn.cancel()
        if dropped:
            raise ClientDisconnect


class Ticket:
    """One request's share of the pool. It runs work only after the request's body is read."""

    def __init__(self, pool: Pool, receive: Receive) -> None:
        self.pool = pool
        self.has_thread = False
        self.reserved = 0
        self.cleanups: list[Callable[[], None]] = []  # for when the request ends
        self._receive = receive
        self._gone: asyncio.Task[None] | None = None  # It ends when the client goes away.
        self._operations = self._bytes = 0  # What the work on the event loop has admitted.

    async def run(
        self, work: Callable[[], T], *, large: bool = False, start_on: Executor | None = None
    ) -> T:
        """Do work that calls `admit`. Unless it is known to be `large`, it may be begun twice.

        Work that waits for the database must `start_on` other threads, not on the event loop.
        """
        if not (self.has_thread or large):
            self._operations = self._bytes = 0
            try:
                return work() if start_on is None else await _on(start_on, work)
            except _NeedsThread:
                pass
        await self.take_thread()
        try:
            return await _on(self.pool.executor, lambda: self._stoppably(work))
        except (_Stopped, KeyboardInterrupt):  # Polars hears Ctrl-C itself, on any thread.
            if self.pool.interrupted:
                raise Overloaded("The service was interrupted. Try again shortly.") from None
            raise ClientDisconnect from None

    def admit(self, cost: Cost, advice: str = SEND_LESS, *, answer: int = 0) -> None:
        """Work calls this before it incurs a cost, and makes an `answer` of so many bytes.

        `advice` is for memory that can never fit.
        """
        settings, size = self.pool.settings, cost.bytes + answer
        if cost.steps > settings.max_steps:
            raise TooLarge(past_limit("There are too many steps", settings.max_steps, "max_steps"))
        if cost.operations > settings.max_operations:
            what = "This request needs too many operations"
            raise TooLarge(past_limit(what, settings.max_operations, "max_operations"))
        if self.has_thread:
            self._check_wanted()
            self.reserve(size, advice)
            return
        self._operations += cost.operations
        self._bytes += size
        if self._operations > SMALL_OPERATIONS or self._bytes > SMALL_BYTES:
            self._check_fits(size, advice)
            raise _NeedsThread

    def reserve(self, size: int, advice: str = SEND_LESS) -> None:
        """Count memory that is about to be taken, or has been freed if negative."""
        self._check_fits(size, advice)
        self.pool.reserve(size)
        self.reserved += size

    async def take_thread(self) -> None:
        """From here on, all of the request's work runs on a thread."""
        if not self.has_thread:
            self._gone = self._gone or asyncio.create_task(_disconnection(self._receive))
            await self.pool.enter(self._gone)
            self.has_thread = True

    def release_thread(self) -> None:
        if self._gone is not None:
            self._gone.cancel()
            self._gone = None
        if self.has_thread:
            self.has_thread = False
            self.pool.leave()

    def release_memory(self, keep: int = 0) -> None:
        if self.reserved > keep:
            self.reserve(keep - self.reserved)

    def close(self) -> None:
        self.release_thread()
        self.release_memory()
        for cleanup in self.cleanups:
            cleanup()

    def _stoppably(self, work: Callable[[], T]) -> T:
        with stopped_by(self._check_wanted):
            self._check_wanted()
            return work()

    def _check_wanted(self) -> None:
        if self.pool.interrupted or self._gone is None or self._gone.done():
            raise _Stopped

    def _check_fits(self, size: int, advice: str) -> None:
        if (total := self.reserved + size) > (budget := self.pool.settings.memory_bytes):
            raise TooLarge(
                f"This request needs at least {total / MB:,.0f} MiB of memory; the limit is "
                f"{budget / MB:,.0f} MiB (STATEPATH_MEMORY_BYTES). {advice}"
            )


def _on(executor: Executor, work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(executor, work)


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
