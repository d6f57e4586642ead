"""What is particular to PostgreSQL."""

import zlib
from typing import Any

import psycopg
import sqlalchemy as sa

BEGIN_EXCLUSIVE = f"BEGIN; SELECT pg_advisory_xact_lock({zlib.crc32(b'statepath')})"
CONNECT_SECONDS = 2  # The least that libpq honours.


class ImpatientConnection(psycopg.Connection[Any]):
    """Gives up on a frozen or vanished server, which no server-side timeout can do."""

    patience: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.patience)
        except psycopg.Error as error:
            if self.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                raise
            self.close()
            raise psycopg.OperationalError("the server stopped answering") from error


def create_engine(url: sa.URL, patience: float) -> sa.Engine:
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        isolation_level="AUTOCOMMIT",
        pool_pre_ping=True,
        pool_size=2,
        max_overflow=3,
        pool_timeout=patience,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, args: Any, options: dict[str, Any]) -> Any:
        options.setdefault("connect_timeout", CONNECT_SECONDS)
        options.setdefault("application_name", "statepath")
        connection = ImpatientConnection.connect(*args, **options)
        connection.patience = patience
        return connection

    return engine


def configure(connection: sa.Connection) -> None:
    """The server's defaults are durable already."""


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, psycopg.errors.DiskFull)
