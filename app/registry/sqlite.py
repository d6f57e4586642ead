"""What is particular to SQLite."""

import sqlite3
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from decoders.common.service_errors import StoreRefused

BEGIN_EXCLUSIVE = "BEGIN IMMEDIATE"


def create_engine(url: str, patience: float) -> sa.Engine:
    host, _, file = url.partition("://")[2].partition("/")
    if host or file in ("", ":memory:"):
        raise StoreRefused("STATEPATH_DATABASE_URL must name a file: sqlite:////data/models.db.")
    path = Path(str(sa.make_url(url).database)).expanduser().absolute()

    def connect() -> sqlite3.Connection:
        path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(path, timeout=patience, check_same_thread=False)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive.
        connection.execute("PRAGMA journal_size_limit = 16777216")
        return connection

    return sa.create_engine(url, creator=connect, isolation_level="AUTOCOMMIT", max_overflow=-1)


def configure(connection: sa.Connection) -> None:
    """Turn on the write-ahead log, which the file remembers."""
    # SQLite does not wait for this lock. Whoever holds it is starting too, and will do the same.
    with suppress(sa.exc.OperationalError):
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def is_disk_full(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", None)
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
