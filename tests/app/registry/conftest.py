import multiprocessing
from contextlib import ExitStack, closing

import pytest

from app.registry.registry import Registry


@pytest.fixture
def open_registry():
    """Registries share nothing but their database, so each stands for a process."""
    with ExitStack() as stack:

        def opened(url, **options):
            registry = stack.enter_context(closing(Registry(url, **options)))
            registry.open()
            return registry

        yield opened


@pytest.fixture
def registry(open_registry, database_url):
    return open_registry(database_url)


@pytest.fixture
def replica(open_registry, database_url):
    return open_registry(database_url)


@pytest.fixture(scope="session")
def forking():
    """Starts processes in milliseconds, from a parent that has the imports done."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.writer", "alembic.command", "psycopg"])
    return context
