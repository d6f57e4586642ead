"""Prepared models by digest, bounded in bytes."""

import threading
from collections import Counter, OrderedDict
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
    """Thread-safe. The least recently used model leaves first, but none that a request holds."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._models = OrderedDict[str, Model]()
        self._holders = Counter[str]()
        self._digests = LRUCache[bytes, str](capacity // OVERHEAD_BYTES + 1)
        self._preparing = WeakValueDictionary[Key, threading.Lock]()
        self._lock = threading.Lock()
        self._hits = self._misses = self._bytes = 0

    def get(self, key: Key) -> Model | None:
        with self._lock:
            digest = key if isinstance(key, str) else self._digests.get(key, "")
            if (model := self._models.get(digest)) is not None:
                self._models.move_to_end(digest)
                self._hits += 1
            return model

    def get_or_prepare(self, key: Key, prepare: Callable[[], Model], wait: bool = True) -> Model:
        """Of the threads that miss together and may `wait`, one prepares the model for all."""
        if wait:
            with self._lock:
                turn = self._preparing.setdefault(key, threading.Lock())
            with turn:
                return self.get_or_prepare(key, prepare, wait=False)
        if (model := self.get(key)) is not None:
            return model
        model = self.keep(prepare())
        with self._lock:
            self._misses += 1
            if isinstance(key, bytes):
                self._digests[key] = model.digest
        return model

    def keep(self, model: Model) -> Model:
        """Keep the model if room can be made. Returns it, or its equal that was kept before."""
        with self._lock:
            if model.digest in self._models:
                return self._models[model.digest]
            held = sum(weight(self._models[digest]) for digest in self._holders)
            if held + weight(model) <= self._capacity:
                self._bytes += weight(model)
                while self._bytes > self._capacity:
                    oldest = next(d for d in self._models if d not in self._holders)
                    self._bytes -= weight(self._models.pop(oldest))
                self._models[model.digest] = model
            return model

    def hold(self, model: Model) -> bool:
        """Whether the model is in the cache. If so it stays, and is counted, until `release`."""
        with self._lock:
            if kept := self._models.get(model.digest) is model:
                self._holders[model.digest] += 1
            return kept

    def release(self, model: Model) -> None:
        with self._lock:
            self._holders -= Counter([model.digest])

    def statistics(self) -> CacheStatistics:
        with self._lock:
            return CacheStatistics(self._hits, self._misses, len(self._models), self._bytes)
