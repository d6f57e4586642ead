"""Logs: one JSON object a line on standard error, never with a payload or a key."""

import logging
from datetime import UTC, datetime
from typing import Any

import orjson

log = logging.getLogger("statepath")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = record.levelname.lower()
        line = {"time": datetime.now(UTC), "level": level, "message": record.getMessage()}
        if hasattr(record, "request_id"):
            line["request_id"] = record.request_id
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(line).decode()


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
