"""Models by id and by content, never stale once a write has returned."""

import hashlib
import pickle
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import orjson

import decoders
from app.registry import leases
from app.registry.cache import ModelCache
from app.registry.database import Database
from app.registry.ids import check_id, derived_ids, is_id
from app.registry.precondition import ALWAYS, Precondition
from app.registry.store import Head, Store, StoredModel
from decoders import Cost, Limits, Model
from decoders.common.cost import Admit, ignore
from decoders.common.service_errors import ModelNotFound, StoreRefused, StoreUnavailable

# The most memory that a byte of stored JSON takes, in transit and as Python's objects.
PARSED_BYTES = 24


class Page(NamedTuple):
    """`next` is the `after` of the following page, if there is one."""

    models: list[StoredModel]
    next: str | None


class Registry:
    """Thread-safe. Every method but `cached` and `inline` may wait for the database.

    `admit` is told of memory before it is taken, and may refuse it. With `wait`, a caller waits
    for a model that another thread is preparing, and does not prepare it too.
    """

    def __init__(self, url: str, *, cache_bytes: int = 2**29, limits: Limits | None = None) -> None:
        self._database = Database(url)
        self._store = Store(self._database)
        self.cache = ModelCache(cache_bytes)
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

    def inline(self, document: dict[str, Any], admit: Admit = ignore, wait: bool = True) -> Model:
        """Prepare a document, unless the same one was prepared lately."""
        load = partial(decoders.load, document, limits=self._limits, admit=admit)
        return self.cache.get_or_prepare(fingerprint(document), load, wait)

    def cached(self, model_id: str) -> Model | None:
        """The registered model, if that is known without asking the database."""
        digest = self._leases.digest(model_id)
        return self.cache.get(digest) if digest else None

    def model(self, model_id: str, admit: Admit = ignore, wait: bool = True) -> Model:
        if (model := self.cached(model_id)) is not None:
            return model
        asked_at = time.monotonic()
        digest, size = self._find(model_id)
        self._leases.grant(model_id, digest, asked_at=asked_at)

        def reopen() -> Model:
            """Without limits: the model passed those of its day, which may be lower now."""
            admit(Cost(bytes=PARSED_BYTES * size))
            return decoders.load(orjson.loads(self._store.document(model_id)[0]), admit=admit)

        return self.cache.get_or_prepare(digest, reopen, wait)

    def document(self, model_id: str, admit: Admit = ignore) -> tuple[bytes, str]:
        """The stored JSON and its digest."""
        _, size = self._find(model_id)  # Fails promptly, where a transfer would wait.
        admit(Cost(bytes=2 * size))  # The driver holds a copy.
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

    def put(self, model_id: str, model: Model, condition: Precondition = ALWAYS) -> bool:
        """Register or replace. Returns whether the id is new."""
        check_id(model_id)
        before = self._write(model_id, model, condition.holds)
        condition.require(model_id, before)
        return before is None

    def delete(self, model_id: str, condition: Precondition = ALWAYS) -> None:
        before = self._write(model_id, None, condition.holds) if is_id(model_id) else None
        if before is None:
            raise ModelNotFound.under(model_id)
        condition.require(model_id, before)

    def _find(self, model_id: str) -> tuple[str, int]:
        """The digest of the id's model, and the bytes of its document."""
        head = self._store.head(model_id) if is_id(model_id) else Head()
        if head.digest is None:
            raise ModelNotFound.under(model_id)
        return head.digest, head.bytes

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
            self.cache.keep(model)
        # Past its first revision, an id may be leased with an older model. The caller waits even if
        # it changed nothing, or filled a deleted id: the write before may be still unacknowledged.
        if seen.revision + changes > 1:
            leases.outwait()
        return seen.digest


def fingerprint(document: dict[str, Any]) -> bytes:
    # Unlike JSON, a pickle tells NaN and the infinities from null. It is never loaded.
    return hashlib.sha256(pickle.dumps(document, pickle.HIGHEST_PROTOCOL)).digest()
