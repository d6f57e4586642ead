import pytest

from tests.support.server import serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service with the default settings, shared by all tests."""
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client
