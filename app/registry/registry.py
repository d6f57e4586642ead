"""Models by id and by content, never stale once a write has returned."""

import hashlib
import pickle
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import orjson

import decoders
from app.registry import leases
from app.registry.cache import CacheStatistics, ModelCache
from app.registry.database import Database
from app.registry.ids import check_id, derived_ids, is_id
from app.registry.precondition import Digests, Precondition
from app.registry.store import Store, StoredModel
from decoders import Limits, Model
from decoders.client.errors import ModelNotFound, StoreRefused, StoreUnavailable


class Page(NamedTuple):
    """`next` is the `after` of the following page, if there is one."""

    models: list[StoredModel]
    next: str | None


class Registry:
    """Blocking and thread-safe. The `cached` methods never wait, and suit an event loop."""

    def __init__(self, url: str, *, cache_bytes: int = 2**29, limits: Limits | None = None) -> None:
        self._database = Database(url)
        self._store = Store(self._database)
        self._cache = ModelCache(cache_bytes)
        self._leases = leases.Leases()
        self._limits = limits

    def open(self) -> None:
        """Create or migrate the schema. If the database is down, a later call will do it."""
        try:
            self.ping()
        except StoreRefused:
            self.close()
            raise
        except StoreUnavailable:
            pass

    def close(self) -> None:
        self._database.close()

    def ping(self) -> None:
        """Raise `StoreUnavailable` unless the models can be read."""
        self._store.head("")

    def statistics(self) -> CacheStatistics:
        return self._cache.statistics()

    def inline(self, document: dict[str, Any]) -> Model:
        """Prepare a document, unless the same one was prepared lately."""
        key = fingerprint(document)
        return self._cache.get_or_prepare(key, lambda: decoders.load(document, limits=self._limits))

    def cached_inline(self, document: dict[str, Any]) -> Model | None:
        """The document's model, if it need not be prepared."""
        return self._cache.get(fingerprint(document))

    def cached(self, model_id: str) -> Model | None:
        """The registered model, if that is known without asking the database."""
        digest = self._leases.digest(model_id)
        return self._cache.get(digest) if digest else None

    def model(self, model_id: str) -> Model:
        if (model := self.cached(model_id)) is not None:
            return model
        asked_at = time.monotonic()
        digest = self._digest(model_id)
        self._leases.grant(model_id, digest, asked_at=asked_at)
        return self._cache.get_or_prepare(digest, lambda: self._reopen(model_id))

    def document(self, model_id: str) -> tuple[bytes, str]:
        """The stored JSON and its digest."""
        self._digest(model_id)  # Fails promptly, where a transfer would wait.
        return self._store.document(model_id)

    def page(self, after: str | None = None, limit: int = 100) -> Page:
        """Up to `limit` models whose ids sort after `after`."""
        if after:
            check_id(after)
        found = self._store.summaries(after or "", limit + 1)
        return Page(found[:limit], found[limit - 1].id if len(found) > limit else None)

    def add(self, model: Model) -> tuple[str, bool]:
        """Register under an id that derives from the content. Returns it, and whether it is new."""
        candidates = derived_ids(model.digest)
        while True:
            model_id = next(candidates)
            before = self._write(model_id, model, lambda held: held is None)
            if before in (None, model.digest):
                return model_id, before is None

    def put(
        self,
        model_id: str,
        model: Model,
        *,
        if_match: Digests = None,
        if_none_match: Digests = None,
    ) -> bool:
        """Register or replace. Returns whether the id is new."""
        check_id(model_id)
        condition = Precondition(if_match, if_none_match)
        before = self._write(model_id, model, condition.holds)
        condition.require(model_id, before)
        return before is None

    def delete(
        self, model_id: str, *, if_match: Digests = None, if_none_match: Digests = None
    ) -> None:
        condition = Precondition(if_match, if_none_match)
        before = self._write(model_id, None, condition.holds) if is_id(model_id) else None
        if before is None:
            raise ModelNotFound.under(model_id)
        condition.require(model_id, before)

    def _reopen(self, model_id: str) -> Model:
        """Without limits: the model passed those of its day, which may have been lowered since."""
        json, _ = self._store.document(model_id)
        return decoders.load(orjson.loads(json))

    def _digest(self, model_id: str) -> str:
        digest = self._store.head(model_id).digest if is_id(model_id) else None
        if digest is None:
            raise ModelNotFound.under(model_id)
        return digest

    def _write(
        self, model_id: str, model: Model | None, allowed: Callable[[str | None], bool]
    ) -> str | None:
        """Make the id hold `model` if the digest that it holds is `allowed`; return that digest."""
        digest = None if model is None else model.digest
        while True:
            seen = self._store.head(model_id)
            changes = seen.digest != digest and allowed(seen.digest)
            if not changes or self._store.swap(model_id, seen, model):
                break
        if changes and model is not None:
            self._cache.keep(model)
        # Past its first revision, an id may be leased with an older model. The caller waits even if
        # it changed nothing, or filled a deleted id: the write before may be still unacknowledged.
        if seen.revision + changes > 1:
            leases.outwait()
        return seen.digest


def fingerprint(document: dict[str, Any]) -> bytes:
    # Unlike JSON, a pickle tells NaN and the infinities from null. It is never loaded.
    return hashlib.sha256(pickle.dumps(document, pickle.HIGHEST_PROTOCOL)).digest()
