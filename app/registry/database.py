"""Connections to a database that may be down, new, or from another release."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import sqlalchemy as sa

from app.registry import schema, sqlite
from decoders.common.service_errors import StoreRefused, StoreUnavailable

log = logging.getLogger("statepath.registry")

# How long the database may take over a look-up, and over moving a document or migrating.
LOOKUP_SECONDS = 2
TRANSFER_SECONDS = 30

UNAVAILABLE = "The model store is unavailable. Try again shortly; inline models still decode."
DISK_FULL = "The model store's disk is full, and nothing was changed. Free some space, then retry."


class Database:
    """Each statement commits by itself, and every failure comes out as `StoreUnavailable`."""

    def __init__(self, url: str) -> None:
        self._backend = backend_for(url)
        self._lookups: sa.Engine = self._backend.create_engine(url, LOOKUP_SECONDS)
        self._transfers: sa.Engine = self._backend.create_engine(url, TRANSFER_SECONDS)
        self._prepared = False
        self._preparing = threading.Lock()
        self._reachable = True
        self._probing = threading.Lock()
        self._reported, self._quiet_until = "", 0.0

    @contextmanager
    def connect(self, *, transfer: bool = False) -> Iterator[sa.Connection]:
        """Transfers have a pool of their own, so that they never hold up a look-up."""
        try:
            with self._reach(self._transfers if transfer else self._lookups) as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
            cause = getattr(error, "orig", error)  # Without the statement and its parameters.
            self._report(cause)
            full = self._backend.is_disk_full(cause)
            raise StoreUnavailable(DISK_FULL if full else UNAVAILABLE) from None

    def close(self) -> None:
        self._lookups.dispose()
        self._transfers.dispose()

    def _reach(self, engine: sa.Engine) -> sa.Connection:
        """While the database is down one caller at a time tries it; the rest fail at once."""
        probe = not self._reachable
        if probe and not self._probing.acquire(blocking=False):
            raise StoreUnavailable(UNAVAILABLE)
        try:
            self._prepare()
            connection = engine.connect()
        except Exception:
            self._reachable = False
            raise
        finally:
            if probe:
                self._probing.release()
        if probe:
            log.warning("The model store is reachable again.")
            self._reachable, self._reported = True, ""
        return connection

    def _prepare(self) -> None:
        """Bring the schema up to date on first contact. Replicas take turns under a lock."""
        if self._prepared:
            return
        with self._preparing, self._lookups.connect() as lookup:
            if not schema.is_current(lookup):
                with self._transfers.connect() as connection:
                    connection.exec_driver_sql(self._backend.BEGIN_EXCLUSIVE)
                    if not schema.is_current(connection):
                        schema.migrate(connection)
                    connection.exec_driver_sql("COMMIT")
            self._backend.configure(lookup)
            self._prepared = True

    def _report(self, cause: BaseException) -> None:
        """Log a cause once a minute, however many requests meet it."""
        failure = str(cause).partition("\n")[0]
        if failure != self._reported or time.monotonic() > self._quiet_until:
            self._reported, self._quiet_until = failure, time.monotonic() + 60
            log.error("The model store failed: %s", failure)


def backend_for(url: str) -> ModuleType:
    """No message quotes the URL, which may hold a password."""
    scheme = url.partition("://")[0].partition("+")[0]
    if scheme == "sqlite":
        return sqlite
    if scheme not in ("postgresql", "postgres"):
        raise StoreRefused("STATEPATH_DATABASE_URL must start with sqlite:// or postgresql://.")
    try:
        from app.registry import postgres
    except ImportError:
        raise StoreRefused(
            "PostgreSQL needs the psycopg package: install statepath with its postgres extra."
        ) from None
    return postgres
