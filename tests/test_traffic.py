import gc
from types import SimpleNamespace

from earmark import traffic
from earmark.mind.cache import MindCache
from earmark.mind.graphs import graphs
from earmark.mind.ledger import Entry
from earmark.mind.left import Entity
from earmark.records import Owner
from tests.helpers import User


def test_reranking_is_shed_under_a_steady_load_and_not_for_one_slow_call(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(traffic, "time", clock)
    monkeypatch.setattr(traffic, "cores", lambda: 2)
    shared = traffic.Traffic()

    def reranks_after(calls, call_s, gap_s):
        for _ in range(calls):
            with shared.serving():
                clock.now += call_s
            clock.now += gap_s
        with shared.spare_core() as granted:
            return granted

    assert reranks_after(1, 30, 0)
    assert reranks_after(500, 0.01, 0.04)
    assert not reranks_after(500, 0.02, 0.005)
    assert reranks_after(1, 0, 5)


def test_an_evicted_user_is_freed_without_a_full_collection(engine):
    dana = User(engine)
    dana.remember("My sister Anya lives in Leeds.", "I dread meeting Bob.", "I love tea.")
    dana.end()
    dana.recall("Where does Anya live?")
    minds = MindCache(engine._parts.database, 384, max_bytes=1)
    gc.collect()
    gc.disable()
    try:
        before = sum(type(each) in (Entity, Entry) for each in gc.get_objects())
        with minds.open(Owner(dana.tenant, dana.user_id)) as mind:
            graphs(mind)
            assert [mind.ledger.statement(entry) for entry in mind.ledger]
        del mind
        minds.load(Owner(dana.tenant, "another"))
        assert sum(type(each) in (Entity, Entry) for each in gc.get_objects()) == before
    finally:
        gc.enable()
