"""Prepared models by digest, bounded in bytes."""

import threading
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakValueDictionary

from cachetools import LRUCache

from decoders import Model

# Charged to each model for its Python objects, so that tiny models are bounded too.
OVERHEAD_BYTES = 8192

# A model's digest, or the fingerprint of a document that it was prepared from.
Key = str | bytes


class CacheStatistics(NamedTuple):
    hits: int
    misses: int
    models: int
    bytes: int


def weight(model: Model) -> int:
    return model.nbytes + OVERHEAD_BYTES


class ModelCache:
    """Thread-safe. The least recently used model leaves first."""

    def __init__(self, capacity: int) -> None:
        self._models = LRUCache[str, Model](capacity, getsizeof=weight)
        self._digests = LRUCache[bytes, str](capacity // OVERHEAD_BYTES + 1)
        self._preparing = WeakValueDictionary[Key, threading.Lock]()
        self._lock = threading.Lock()
        self._hits = self._misses = 0

    def get(self, key: Key) -> Model | None:
        with self._lock:
            model = self._models.get(key if isinstance(key, str) else self._digests.get(key, ""))
            self._hits += model is not None
            return model

    def get_or_prepare(self, key: Key, prepare: Callable[[], Model]) -> Model:
        """As `get`; of the threads that miss together, one prepares and the rest wait for it."""
        with self._lock:
            turn = self._preparing.setdefault(key, threading.Lock())
        with turn:
            if (model := self.get(key)) is not None:
                return model
            model = prepare()
            self.keep(model)
            with self._lock:
                self._misses += 1
                if isinstance(key, bytes):
                    self._digests[key] = model.digest
            return model

    def keep(self, model: Model) -> None:
        """A model larger than the whole cache is not kept."""
        if weight(model) <= self._models.maxsize:
            with self._lock:
                self._models[model.digest] = model

    def statistics(self) -> CacheStatistics:
        with self._lock:
            size = int(self._models.currsize)
            return CacheStatistics(self._hits, self._misses, len(self._models), size)
