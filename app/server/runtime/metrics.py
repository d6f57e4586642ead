"""Prometheus metrics. Labels come from fixed sets, never from what a request says.

With several workers each writes to files in the folder that `PROMETHEUS_MULTIPROC_DIR` names, and
whichever is scraped adds them up.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

from app.registry.cache import CacheStatistics

_OWN = CollectorRegistry()
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"statepath_{name}", meaning, labels, registry=_OWN)


def _gauge(name: str, meaning: str) -> Gauge:
    return Gauge(f"statepath_{name}", meaning, registry=_OWN, multiprocess_mode="livesum")


REQUESTS = _counter("requests", "Requests answered.", "method", "route", "status")
LATENCY = Histogram(
    "statepath_request_seconds",
    "Time from a request's head to its answer's last byte.",
    ["method", "route"],
    registry=_OWN,
    buckets=_BUCKETS,
)
STEPS = _counter("steps_decoded", "Steps decoded.")
QUEUED = _gauge("jobs_queued", "Large requests that wait for a thread.")
RUNNING = _gauge("jobs_running", "Large requests that hold a thread.")
RESERVED_BYTES = _gauge("reserved_bytes", "The part of the memory budget that is taken.")
CACHE_HITS = _counter("cache_hits", "Models that were found prepared.")
CACHE_MISSES = _counter("cache_misses", "Models that had to be prepared.")
CACHE_MODELS = _gauge("cache_models", "Prepared models held.")
CACHE_BYTES = _gauge("cache_bytes", "Memory of the prepared models held.")


def count_requests(records: Iterable[Mapping[str, Any]]) -> None:
    durations = defaultdict(list)
    for record in records:
        durations[record["method"], record["route"], record["status"]].append(record["seconds"])
    for (method, route, status), each in durations.items():
        REQUESTS.labels(method, route, status).inc(len(each))
        latency = LATENCY.labels(method, route)
        for seconds in each:
            latency.observe(seconds)


def count_cache(before: CacheStatistics, now: CacheStatistics) -> None:
    CACHE_HITS.inc(now.hits - before.hits)
    CACHE_MISSES.inc(now.misses - before.misses)
    CACHE_MODELS.set(now.models)
    CACHE_BYTES.set(now.bytes)


def exposition() -> bytes:
    if not (folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR")):
        return generate_latest(_OWN)
    _forget_dead_workers(Path(folder))
    everyone = CollectorRegistry()
    MultiProcessCollector(everyone)  # type: ignore[no-untyped-call]
    return generate_latest(everyone)


def _forget_dead_workers(folder: Path) -> None:
    """What a killed worker counted still counts, but its queue and its cache are gone."""
    for file in folder.glob("gauge_livesum_*.db"):
        pid = int(file.stem.rpartition("_")[2])
        if not psutil.pid_exists(pid):
            mark_process_dead(pid)  # type: ignore[no-untyped-call]
