import hypothesis
import pytest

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
