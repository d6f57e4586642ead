import hypothesis
import pytest

from tests.support.postgres import running_postgres
from tests.support.server import serving

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],  # a first call may compile kernels
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service with the default settings, shared by all tests."""
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """An empty database of each sort."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'models.db'}"
    return request.getfixturevalue("postgres").new_database()
