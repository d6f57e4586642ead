"""No process answers from an old model once a write has returned."""

from contextlib import contextmanager, suppress

import pytest
import sqlalchemy as sa

from app.registry import leases
from app.registry.precondition import Precondition
from decoders.common.service_errors import ModelNotFound, PreconditionFailed
from tests.support.numbered import model, number_of


@contextmanager
def after_each_query(action):
    def listener(*_):
        action()

    sa.event.listen(sa.Engine, "after_execute", listener)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "after_execute", listener)


@contextmanager
def unacknowledged():
    """Writes commit and do not wait, as if their process had died just then."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(leases, "outwait", lambda: None)
        yield


def seen_by(registry):
    with suppress(ModelNotFound):
        return number_of(registry.model("m"))


def write(registry, number):
    with suppress(ModelNotFound):
        registry.delete("m") if number is None else registry.put("m", model(number))


def test_a_hot_id_costs_no_query(registry, monkeypatch):
    monkeypatch.setattr(leases, "SECONDS", 3600)
    write(registry, 1)
    queries = []
    with after_each_query(lambda: queries.append(1)):
        assert registry.cached("m") is None
        assert {seen_by(registry) for _ in range(100)} == {1}
        assert number_of(registry.cached("m")) == 1
    assert len(queries) == 1


def test_a_new_id_and_a_repeat_of_it_do_not_wait(registry, replica, monkeypatch):
    monkeypatch.setattr(leases, "outwait", lambda: pytest.fail("waited"))
    assert seen_by(replica) is None
    write(registry, 1)
    write(registry, 1)
    assert seen_by(replica) == 1


@pytest.mark.parametrize(
    ("lost", "acknowledged"),
    [([], 2), ([], None), ([2], 2), ([None], None), ([None], 2)],
    ids=["replace", "delete", "replace again", "delete again", "create after delete"],
)
def test_an_acknowledged_write_is_seen_everywhere(registry, replica, lost, acknowledged):
    write(registry, 1)
    assert seen_by(replica) == seen_by(registry) == 1
    with unacknowledged():
        for number in lost:
            write(registry, number)
    write(registry, acknowledged)
    assert seen_by(replica) == seen_by(registry) == acknowledged


def test_a_conditional_retry_that_is_refused_also_waits(registry, replica):
    write(registry, 1)
    assert seen_by(replica) == 1
    with unacknowledged():
        registry.put("m", model(2), Precondition(if_match=[model(1).digest]))
    with pytest.raises(PreconditionFailed):
        registry.put("m", model(2), Precondition(if_match=[model(1).digest]))
    assert seen_by(replica) == 2


def test_an_answer_that_a_write_overtook_gives_no_lease(registry, replica):
    write(registry, 1)
    replica.inline(model(1).document())
    pending = [2]
    with after_each_query(lambda: pending and write(registry, pending.pop())):
        assert seen_by(replica) == 1  # It was asked before the write began.
    assert seen_by(replica) == 2
