"""PostgreSQL as it is really deployed: behind a pooler, and with several hosts."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.numbered import model
from tests.support.pgbouncer import running_pgbouncer
from tests.support.server import free_port


def test_behind_pgbouncer_in_transaction_mode(postgres, open_registry):
    with running_pgbouncer(postgres) as url, ThreadPoolExecutor(4) as threads:
        registries = [open_registry(url) for _ in range(4)]
        assert registries[0].put("m", model(1))
        digests = threads.map(lambda each: each.document("m")[1], registries * 30)
        assert set(digests) == {model(1).digest}


def test_of_several_hosts_the_one_that_answers_is_used(postgres, open_registry):
    url = postgres.new_database()
    assert open_registry(url.replace("@", f"@127.0.0.1:{free_port()},")).put("m", model(1))
    assert open_registry(url).model("m").digest == model(1).digest
