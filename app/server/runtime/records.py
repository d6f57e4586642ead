"""What is noted of each request: a line in the log, and its share of the metrics.

One at a time, that would take a tenth of a short request's time. So the records of some
milliseconds are published together.
"""

import asyncio
import logging
import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
from starlette.types import Scope

from app.registry.cache import ModelCache
from app.server.runtime import metrics
from app.server.runtime.logs import log

DELAY_SECONDS = 0.01
LINES_AT_ONCE = 12  # They are under 4 KiB, which a pipe never mixes with another worker's.
STDERR = 2

METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE"}
PROBES = {"/health/live", "/health/ready", "/metrics"}


class Records:
    def __init__(self, cache: ModelCache) -> None:
        self._cache = cache
        self._published = cache.statistics()
        self._waiting: list[dict[str, Any]] = []

    def add(
        self, scope: Scope, request_id: bytes, status: int, code: str | None, seconds: float
    ) -> None:
        route = getattr(scope.get("route"), "path", "other")
        record = {
            "time": datetime.now(UTC),
            "level": "debug" if route in PROBES else "info",
            "message": "request",
            "request_id": request_id.decode(),
            "method": scope["method"] if scope["method"] in METHODS else "other",
            "route": route,
            "status": status,
            "code": code,
            "seconds": round(seconds * 1e6) / 1e6,
        }
        if not self._waiting:
            asyncio.get_running_loop().call_later(DELAY_SECONDS, self.publish)
        self._waiting.append(record)

    def publish(self) -> None:
        records, self._waiting = self._waiting, []
        metrics.count_requests(records)
        statistics = self._cache.statistics()
        metrics.count_cache(self._published, statistics)
        self._published = statistics
        shown = {"debug": log.isEnabledFor(logging.DEBUG), "info": log.isEnabledFor(logging.INFO)}
        lines = [orjson.dumps(record) + b"\n" for record in records if shown[record["level"]]]
        with suppress(OSError):  # A full disk is no reason to fail.
            for start in range(0, len(lines), LINES_AT_ONCE):
                os.write(STDERR, b"".join(lines[start : start + LINES_AT_ONCE]))
