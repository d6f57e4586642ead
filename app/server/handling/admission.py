"""Admission: a worker's threads, queue and memory budget, and each request's share of them.

Small work runs on the event loop, where it costs less than a hop to a thread would. With its first
large piece of work a request queues for a thread, which it keeps until its answer is encoded.
Nothing waits for memory, so nothing can deadlock on it.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from app.server.runtime import metrics
from app.server.runtime.settings import MB, Settings
from decoders.client.errors import Overloaded
from decoders.errors import TooLarge

T = TypeVar("T")


class Pool:
    """What the large jobs of one worker share."""

    def __init__(self, settings: Settings, threads: int) -> None:
        self.budget = settings.memory_bytes
        self.executor = ThreadPoolExecutor(threads, "job")
        self._turns = asyncio.Semaphore(threads)
        self._places = settings.max_queue
        self._waiting = 0
        self._reserved = 0
        self._lock = threading.Lock()

    def reserve(self, size: int) -> None:
        """Take bytes from the budget, or give them back if negative. Safe on any thread."""
        with self._lock:
            if self._reserved + size > self.budget:
                raise Overloaded("Other requests hold the memory budget. Try again shortly.")
            self._reserved += size
            metrics.RESERVED_BYTES.set(self._reserved)

    def check_queue(self) -> None:
        if self._turns.locked() and self._waiting >= self._places:
            raise Overloaded("The queue of large requests is full. Try again shortly.")

    async def enter(self, receive: Receive) -> None:
        """Wait for a thread, unless the queue is full or the client goes away."""
        self.check_queue()
        if self._turns.locked():
            await self._queue(receive)
        else:
            await self._turns.acquire()
        metrics.RUNNING.inc()

    def leave(self) -> None:
        metrics.RUNNING.dec()
        self._turns.release()

    async def _queue(self, receive: Receive) -> None:
        turn = asyncio.create_task(self._turns.acquire())
        gone = asyncio.create_task(_disconnection(receive))
        self._waiting += 1
        try:
            with metrics.QUEUED.track_inprogress():
                await asyncio.wait([turn, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._waiting -= 1
            gone.cancel()
            dropped = turn.cancel()
        if dropped:
            raise ClientDisconnect


class Ticket:
    """One request's share of the pool."""

    def __init__(self, pool: Pool, receive: Receive) -> None:
        self.pool = pool
        self._receive = receive
        self._reserved = 0
        self.has_thread = False

    def reserve(self, size: int, advice: str = "Send less at a time.") -> None:
        """Count memory that is about to be taken; `advice` is for a job that can never fit."""
        if (total := self._reserved + size) > self.pool.budget:
            raise TooLarge(
                f"This request needs at least {total / MB:,.0f} MiB of memory; the limit is "
                f"{self.pool.budget / MB:,.0f} MiB (STATEPATH_MEMORY_BYTES). {advice}"
            )
        self.pool.reserve(size)
        self._reserved = total

    async def run(self, work: Callable[[], T], *, large: bool = False) -> T:
        """Do work at once, or on this job's thread if it has one or the work is large."""
        if not self.has_thread:
            if not large:
                return work()
            await self.pool.enter(self._receive)
            self.has_thread = True
        return await asyncio.get_running_loop().run_in_executor(self.pool.executor, work)

    def release_thread(self) -> None:
        if self.has_thread:
            self.has_thread = False
            self.pool.leave()

    def release_memory(self, keep: int = 0) -> None:
        if self._reserved > keep:
            self.pool.reserve(keep - self._reserved)
            self._reserved = keep


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
