import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.registry.cache import ModelCache, weight
from app.registry.registry import fingerprint
from decoders.errors import InvalidModel
from tests.support.numbered import document, model, number_of


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path / 'models.db'}"


def test_a_repeated_inline_model_is_prepared_once(registry):
    assert registry.cache.get(fingerprint(document(1))) is None
    first = registry.inline(document(1))
    assert registry.inline(document(1)) is registry.cache.get(fingerprint(document(1))) is first
    assert number_of(registry.inline(document(2))) == 2
    assert registry.cache.statistics() == (2, 2, 2, 2 * weight(first))


@pytest.mark.parametrize(("valid", "lookalike"), [(None, math.nan), (None, math.inf), (1, True)])
def test_a_bad_document_is_not_taken_for_a_cached_one(registry, valid, lookalike):
    registry.inline(document(1) | {"transitions": [[valid]]})
    with pytest.raises(InvalidModel):
        registry.inline(document(1) | {"transitions": [[lookalike]]})


def test_the_least_recently_used_model_leaves():
    a, b, c = map(model, range(3))
    cache = ModelCache(2 * weight(a))
    cache.keep(a)
    cache.keep(b)
    cache.get(a.digest)
    cache.keep(c)
    assert [cache.get(each.digest) for each in (a, b, c)] == [a, None, c]


def test_a_model_in_use_stays_and_takes_its_room():
    a, b, c = map(model, range(3))
    cache = ModelCache(2 * weight(a))
    assert not cache.hold(a)
    assert all(cache.hold(cache.keep(each)) for each in (a, a, b))
    assert not cache.hold(cache.keep(c))
    cache.release(a)
    cache.release(b)
    cache.keep(c)
    assert [cache.get(each.digest) for each in (a, b, c)] == [a, None, c]


def test_a_model_weighs_at_least_its_document():
    assert weight(model(1, padding=100_000)) > 100_000


def test_a_model_larger_than_the_cache_is_served_and_not_kept(open_registry, database_url):
    registry = open_registry(database_url, cache_bytes=1)
    registry.put("m", model(1))
    assert number_of(registry.model("m")) == number_of(registry.inline(document(1))) == 1
    assert registry.cache.statistics().bytes == 0


def test_threads_that_miss_together_prepare_once():
    cache, prepared = ModelCache(2**20), []

    def prepare():
        time.sleep(0.05)
        prepared.append(model(1))
        return prepared[-1]

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda _: cache.get_or_prepare(b"key", prepare), range(8)))
    assert found == prepared * 8
