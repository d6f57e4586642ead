"""Logs: one JSON object a line on standard error, never with a payload or a key."""

import logging
import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

STDERR = 2

log = logging.getLogger("statepath")


class JsonFormatter(logging.Formatter):
    """A record's further fields are given as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return _line(record.levelno, record.getMessage(), fields).decode()


def log_request(level: int, **fields: object) -> None:
    """Written directly, since a `LogRecord` costs as much as decoding a short sequence."""
    if log.isEnabledFor(level):
        with suppress(OSError):  # A full disk is no reason to fail a request.
            os.write(STDERR, _line(level, "request", fields) + b"\n")


def _line(level: int, message: str, fields: dict[str, object]) -> bytes:
    name = logging.getLevelName(level).lower()
    return orjson.dumps({"time": datetime.now(UTC), "level": name, "message": message, **fields})


def log_config(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`. Other libraries are heard from warnings up."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {name: {"level": level.upper()} for name in ("statepath", "uvicorn.error")},
    }
