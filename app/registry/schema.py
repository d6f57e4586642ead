"""The tables, and the version that the migrations lead to."""

from pathlib import Path

import sqlalchemy as sa

from decoders.common.service_errors import StoreRefused
from decoders.errors import quoted

VERSION = 1
VERSION_TABLE = "statepath_version"

metadata = sa.MetaData()

# A deleted model leaves its id and revision behind, with every other column null.
models = sa.Table(
    "statepath_models",
    metadata,
    # Ids sort by their bytes on both databases.
    sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("digest", sa.Text),
    sa.Column("kind", sa.Text),
    sa.Column("n_states", sa.Integer),
    # Last, so that SQLite reads the columns before it without walking the document's pages.
    sa.Column("document", sa.LargeBinary),
)


def is_current(connection: sa.Connection) -> bool:
    """Whether there is nothing to migrate. Writes nothing, and refuses an unknown version."""
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return False
    found = connection.scalar(sa.select(sa.table(VERSION_TABLE, sa.column("version_num"))))
    if found not in [None, *map(str, range(1, VERSION + 1))]:
        raise StoreRefused(
            f"The database has schema version {quoted(found)}, from a newer release; this release "
            f"knows versions up to {VERSION}. Nothing was changed. Upgrade statepath, or point "
            "STATEPATH_DATABASE_URL at another database."
        )
    return bool(found == str(VERSION))


def migrate(connection: sa.Connection) -> None:
    """Apply the missing migrations, inside the caller's exclusive transaction."""
    # Alembic takes a while to import, and most starts do not need it.
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    scripts = str(Path(__file__).with_name("migrations"))
    settings.set_main_option("script_location", scripts.replace("%", "%%"))
    command.upgrade(settings, str(VERSION))
