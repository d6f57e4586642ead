import pytest

from tests.support.browser import Visit, chromium


# Playwright keeps an event loop running in this thread, so it must end with these tests.
@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visiting(browser, server):
    """Opens tabs. None may log an error, reach another host or meet a refusal unawares."""
    visits = []

    def visit(url=server.url, **options):
        visits.append(Visit(browser, url, **options))
        return visits[-1]

    yield visit
    for one in visits:
        one.context.close()
        assert one.errors == []
        assert one.refusals == []


@pytest.fixture
def visit(visiting):
    return visiting()
