import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import decoders
from app.registry.precondition import ANY, Precondition
from decoders.common.service_errors import ModelNotFound, PreconditionFailed
from decoders.errors import InvalidRequest, TooLarge
from tests.support.numbered import model, number_of


def race(attempt, runners=8):
    start = threading.Barrier(runners)

    def run(number):
        start.wait()
        try:
            return attempt(number)
        except PreconditionFailed:
            return "refused"

    with ThreadPoolExecutor(runners) as pool:
        return list(pool.map(run, range(runners)))


def test_a_model_is_created_replaced_and_deleted(registry, replica):
    assert registry.put("m", model(1)) is True
    assert replica.document("m") == (model(1).json, model(1).digest)
    assert registry.put("m", model(2)) is False
    assert number_of(replica.model("m")) == 2
    registry.delete("m")
    for call in replica.model, replica.document, replica.delete:
        with pytest.raises(ModelNotFound):
            call("m")
    assert registry.put("m", model(3)) is True


def test_adding_twice_gives_one_id(registry, replica):
    model_id, created = registry.add(model(1))
    assert created
    assert replica.add(model(1)) == (model_id, False)
    assert registry.add(model(2))[0] != model_id


def test_adding_spares_a_model_that_was_put_under_the_derived_id(registry):
    taken, _ = registry.add(model(1))
    registry.put(taken, model(2))
    other, created = registry.add(model(1))
    assert created
    assert [number_of(registry.model(each)) for each in (taken, other)] == [2, 1]
    assert registry.add(model(1)) == (other, False)


def test_a_failed_condition_changes_nothing(registry):
    held, other = model(1).digest, model(9).digest
    registry.put("m", model(1), Precondition(if_none_match=[ANY]))
    for condition in (
        {"if_match": [other]},
        {"if_match": []},
        {"if_none_match": [ANY]},
        {"if_none_match": [other, held]},
        {"if_match": [held], "if_none_match": [held]},
    ):
        with pytest.raises(PreconditionFailed, match=held):
            registry.put("m", model(2), Precondition(**condition))
        with pytest.raises(PreconditionFailed):
            registry.delete("m", Precondition(**condition))
    with pytest.raises(PreconditionFailed, match="no model"):
        registry.put("absent", model(2), Precondition(if_match=[ANY]))
    assert [(each.id, each.digest) for each in registry.page().models] == [("m", held)]

    registry.put("m", model(2), Precondition(if_match=[other, held], if_none_match=[other]))
    registry.delete("m", Precondition(if_match=[ANY]))
    assert registry.page().models == []


def test_of_concurrent_conditional_writers_exactly_one_wins(registry, replica):
    models = [model(number) for number in range(32)]
    condition = {"if_none_match": [ANY]}
    for first in range(0, 32, 8):

        def put(number, first=first, condition=condition):
            return (registry, replica)[number % 2].put(
                "m", models[first + number], Precondition(**condition)
            )

        (winner,) = (first + n for n, outcome in enumerate(race(put)) if outcome != "refused")
        assert number_of(registry.model("m")) == winner
        condition = {"if_match": [models[winner].digest]}


def test_of_concurrent_plain_writers_all_succeed_and_one_creates(registry):
    outcomes = race(lambda number: registry.put("m", model(number)))
    assert sorted(outcomes) == [False] * 7 + [True]


def test_pages_list_every_model_once_in_byte_order(registry):
    for model_id in "b", "a.1", "Z", "a-2", "gone", "a_0", "9":
        registry.put(model_id, model(1))
    registry.delete("gone")
    first = registry.page(limit=3)
    second = registry.page(first.next, limit=3)
    assert [each.id for each in first.models] == ["9", "Z", "a-2"]
    assert [each.id for each in second.models] == ["a.1", "a_0", "b"]
    assert second.next is None
    assert first.models[0] == ("9", model(1).digest, "crf", 1, len(model(1).json))


def test_text_that_is_no_id_never_reaches_the_database(registry):
    for text in "a\0", "\ud800", "a\n", "../a", "a b", "é", "a" * 129:
        with pytest.raises(InvalidRequest):
            registry.put(text, model(1))
        with pytest.raises(InvalidRequest):
            registry.page(after=text)
        for call in registry.model, registry.document, registry.delete:
            with pytest.raises(ModelNotFound):
                call(text)


def test_a_stored_model_opens_after_the_limits_were_lowered(open_registry, database_url):
    document = {
        "kind": "crf",
        "transitions": [[0, 1, 2], [3, 4, 5], [6, 7, 8]],
        "emission": {"type": "log_scores"},
    }
    open_registry(database_url).put("m", decoders.load(document))
    strict = open_registry(database_url, limits=decoders.Limits(dense_states=2))
    assert strict.model("m").n_states == 3
    with pytest.raises(TooLarge):
        strict.inline(document)
