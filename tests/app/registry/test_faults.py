import random
import sqlite3
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from app.registry import database, leases
from app.registry.registry import Registry
from decoders.common.service_errors import StoreRefused, StoreUnavailable
from tests.support import writer
from tests.support.numbered import document, model, number_of
from tests.support.postgres import PASSWORD


def test_fifty_kills_lose_no_acknowledged_write_and_tear_none(database_url, forking):
    delays, done = random.Random(0), 0
    for _ in range(50):
        acknowledgements, pipe = forking.Pipe(duplex=False)
        process = forking.Process(target=writer.write_from, args=(done, database_url, pipe))
        process.start()
        pipe.close()
        done = acknowledgements.recv()
        time.sleep(delays.uniform(0, 0.02))
        process.kill()
        process.join()
        assert process.exitcode == -9
        with acknowledgements, suppress(EOFError):
            while True:
                done = acknowledgements.recv()

        with closing(Registry(database_url)) as registry:
            found = writer.contents_of(registry)
        assert found in (writer.contents_after(done), writer.contents_after(done + 1))

    if database_url.startswith("sqlite"):
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_restart_between_calls_goes_unnoticed(postgres, open_registry):
    registry = open_registry(postgres.new_database())
    registry.put("m", model(1))
    with postgres.stopped():
        pass
    assert registry.document("m")[0] == model(1).json


def test_a_frozen_server_is_given_up_on(postgres, open_registry, monkeypatch):
    monkeypatch.setattr(database, "LOOKUP_SECONDS", 0.5)
    registry = open_registry(postgres.new_database())
    registry.put("m", model(1))
    registry.model("m")
    with ThreadPoolExecutor(20) as pool, postgres.frozen():
        leases.outwait()
        attempts = [pool.submit(registry.model, "m") for _ in range(20)]
        assert {type(attempt.exception(timeout=30)) for attempt in attempts} == {StoreUnavailable}
        assert number_of(registry.inline(document(2))) == 2
    assert number_of(registry.model("m")) == 1


def test_a_folder_that_cannot_be_made_is_reported_once(tmp_path, open_registry, caplog):
    obstacle = tmp_path / "folder"
    obstacle.touch()
    registry = open_registry(f"sqlite:///{obstacle / 'models.db'}")
    with pytest.raises(StoreUnavailable):
        registry.ping()
    assert caplog.text.count(str(obstacle)) == 1
    obstacle.unlink()
    assert registry.put("m", model(1))


def test_a_wrong_password_is_logged_as_such_and_not_shown(postgres, open_registry, caplog):
    registry = open_registry(postgres.url().replace(PASSWORD, "hunter2"))
    with pytest.raises(StoreUnavailable) as refusal:
        registry.ping()
    assert "password authentication failed" in caplog.text
    assert "hunter2" not in caplog.text + "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://user:p@hunter2@127.0.0.1/db",
        "postgresql://user:hunter2/db",
        "postgresql:/user:hunter2@127.0.0.1/db",
        "host=127.0.0.1 password=hunter2",
        "mysql://user:hunter2@127.0.0.1/db",
        "sqlite://user:hunter2@127.0.0.1/db",
        "sqlite://",
        "sqlite:///:memory:",
        "models.db",
    ],
)
def test_an_unusable_url_is_refused_without_being_shown(url):
    with pytest.raises(StoreRefused, match="STATEPATH_DATABASE_URL must") as refusal:
        Registry(url)
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
