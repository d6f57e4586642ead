"""Threads for large jobs. Kernels release the GIL, so plain threads run them side by side."""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from pathlib import Path
from typing import TypeVar

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
MOST_THREADS = 256  # each is started only once all others are busy

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def available() -> int:
    """The number of cores that this process may use, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        quota, period = map(int, CPU_QUOTA.read_text().split())
    except (OSError, ValueError):  # no such file, or "max"
        return cores or 1
    return min(cores or 1, math.ceil(quota / period))


def spread(
    work: Callable[[Job], Outcome], jobs: Sequence[Job], threads: int | None = None
) -> list[Outcome]:
    """`work` on each job, in order, on `threads` threads: by default one for each core.

    The caller is one of them. If it only waited, the others would often start on one core.
    """
    if len(jobs) < 2 or (count := min(threads or available(), len(jobs))) <= 1:
        return list(map(work, jobs))
    outcomes: dict[int, Outcome] = {}
    waiting = iter(range(len(jobs)))

    def take_jobs() -> None:
        try:
            for number in waiting:
                outcomes[number] = work(jobs[number])
        finally:
            deque(waiting, 0)  # after an error, no thread begins another job

    pool = _pool(os.getpid())
    # The context holds what may stop the work.
    others = [pool.submit(copy_context().run, take_jobs) for _ in range(count - 1)]
    try:
        take_jobs()
    finally:
        wait(begun := [other for other in others if not other.cancel()])
    for other in begun:
        other.result()
    return [outcomes[number] for number in range(len(jobs))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads are kept, since a new one takes its memory in page by page. A fork gets its own."""
    return ThreadPoolExecutor(MOST_THREADS, "statepath")
