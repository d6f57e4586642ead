"""Registered models: a store in SQLite or PostgreSQL, behind a cache of prepared models."""

from app.registry.cache import CacheStatistics
from app.registry.errors import ModelNotFound, PreconditionFailed, StoreRefused, StoreUnavailable
from app.registry.ids import ID_PATTERN
from app.registry.precondition import ANY
from app.registry.registry import Page, Registry
from app.registry.store import Summary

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
    "Summary",
]
