"""Registered models: a store in SQLite or PostgreSQL, behind a cache of prepared models."""

from app.registry.cache import CacheStatistics
from app.registry.ids import ID_PATTERN
from app.registry.precondition import ANY
from app.registry.registry import Page, Registry
from app.registry.store import StoredModel
from decoders.common.service_errors import (
    ModelNotFound,
    PreconditionFailed,
    StoreRefused,
    StoreUnavailable,
)

__all__ = [
    "ANY",
    "ID_PATTERN",
    "CacheStatistics",
    "ModelNotFound",
    "Page",
    "PreconditionFailed",
    "Registry",
    "StoreRefused",
    "StoreUnavailable",
    "StoredModel",
]
