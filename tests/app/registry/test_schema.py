import math
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import decoders
from app.registry import schema
from app.registry.database import Database
from app.registry.registry import Registry
from decoders.common.service_errors import StoreRefused
from tests.support.numbered import model
from tests.support.server import ROOT
from tests.support.writer import start_together


@contextmanager
def connected(url):
    with closing(Database(url)) as database, database.connect() as connection:
        yield connection


def test_the_migrations_lead_to_the_declared_tables(database_url):
    with connected(database_url) as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": "statepath_version"}
        )
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == str(schema.VERSION)


def test_sqlite_keeps_a_log_and_syncs_it_fully(tmp_path):
    with connected(f"sqlite:///{tmp_path / 'new folder/models.db'}") as connection:
        assert connection.scalar(sa.text("PRAGMA journal_mode")) == "wal"
        assert connection.scalar(sa.text("PRAGMA synchronous")) == 2


def test_replicas_can_start_at_once_on_an_empty_database(database_url, open_registry, forking):
    start = forking.Barrier(4)
    replicas = [
        forking.Process(target=start_together, args=(start, database_url, n)) for n in "abcd"
    ]
    for replica in replicas:
        replica.start()
    for replica in replicas:
        replica.join()
    assert [replica.exitcode for replica in replicas] == [0] * 4
    assert [each.id for each in open_registry(database_url).page().models] == list("abcd")


def test_a_migration_that_fails_leaves_nothing_behind(database_url, open_registry, monkeypatch):
    migrate = schema.migrate

    def migrate_and_fail(connection):
        migrate(connection)
        connection.exec_driver_sql("SELECT nonsense")

    monkeypatch.setattr(schema, "migrate", migrate_and_fail)
    registry = open_registry(database_url)
    engine = sa.create_engine(database_url, poolclass=sa.NullPool)
    assert sa.inspect(engine).get_table_names() == []
    monkeypatch.undo()
    assert registry.put("m", model(1))


def test_a_current_database_opens_without_alembic(tmp_path, open_registry):
    url = f"sqlite:///{tmp_path / 'models.db'}"
    open_registry(url)
    script = (
        f"import sys; from app.registry.registry import Registry; Registry({url!r}).ping(); "
        "assert not {'alembic', 'psycopg'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_a_database_from_a_newer_release_is_refused(database_url):
    with connected(database_url) as connection:
        connection.exec_driver_sql("UPDATE statepath_version SET version_num = '99'")
        registry = Registry(database_url)
        with pytest.raises(StoreRefused, match="'99', from a newer release"):
            registry.open()
        with closing(registry), pytest.raises(StoreRefused):
            registry.put("m", model(1))
        assert connection.scalar(sa.text("SELECT version_num FROM statepath_version")) == "99"
        assert connection.scalar(sa.text("SELECT count(*) FROM statepath_models")) == 0


def test_a_refused_file_is_untouched(tmp_path):
    path = tmp_path / "models.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE statepath_version AS SELECT '99' AS version_num")
    before = path.read_bytes()
    with pytest.raises(StoreRefused):
        Registry(f"sqlite:///{path}").open()
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {path: before}


def test_a_database_of_format_version_1_still_serves(tmp_path, open_registry):
    """Never write this file anew: it stands for the databases that users have."""
    path = shutil.copy(Path(__file__).with_name("format-1.sqlite"), tmp_path)
    registry = open_registry(f"sqlite:///{path}")
    listed = registry.page().models
    assert sorted(each.kind for each in listed) == ["crf", "hmm", "hsmm", "semi_crf"]
    assert all(registry.model(each.id).digest == each.digest for each in listed)
    result = decoders.decode(registry.model("weather"), ["soggy", "dry", "dryish"])
    assert result.path.tolist() == [2, 0, 0]
    assert result.score == pytest.approx(math.log(0.33 * 0.5 * 0.25 * 0.6 * 0.5 * 0.2))
    assert registry.put("deleted", model(1))
