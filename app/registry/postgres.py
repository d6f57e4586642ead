"""What is particular to PostgreSQL."""

import re
import zlib
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict

from decoders.common.service_errors import StoreRefused

BEGIN_EXCLUSIVE = f"BEGIN; SELECT pg_advisory_xact_lock({zlib.crc32(b'statepath')})"
CONNECT_SECONDS = 2  # The least that libpq honours.

UNREADABLE = (
    "STATEPATH_DATABASE_URL must look like postgresql://user:password@host:5432/database. "
    "In a password, write @ as %40, / as %2F and % as %25."
)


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


def create_engine(url: str, patience: float) -> sa.Engine:
    options = _options(url)

    def connect() -> ImpatientConnection:
        # Behind a pooler each statement may reach another session, which has none prepared.
        connection = ImpatientConnection.connect(prepare_threshold=None, **options)
        connection.patience = patience
        return connection

    return sa.create_engine(
        "postgresql+psycopg://",
        creator=connect,
        isolation_level="AUTOCOMMIT",
        pool_pre_ping=True,
        pool_size=2,
        max_overflow=3,
        pool_timeout=patience,
    )


def _options(url: str) -> dict[str, Any]:
    """The URL as libpq reads it. None is taken in which a password could pass for a host."""
    try:
        options = conninfo_to_dict("postgresql://" + url.partition("://")[2])
    except psycopg.ProgrammingError:
        raise StoreRefused(UNREADABLE) from None
    host, port = (str(options.get(name, "")) for name in ("host", "port"))
    if "@" in host + str(options.get("dbname")) or not re.fullmatch(r"[\d,]*", port):
        raise StoreRefused(UNREADABLE)
    defaults = {"connect_timeout": CONNECT_SECONDS, "application_name": "statepath"}
    if "," in host:  # Of several hosts we need the primary, since a standby may lag.
        defaults["target_session_attrs"] = "read-write"
    return defaults | options


def configure(connection: sa.Connection) -> None:
    """The server's defaults are durable already."""


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, psycopg.errors.DiskFull)
