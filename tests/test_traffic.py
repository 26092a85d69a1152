from types import SimpleNamespace

from earmark import traffic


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
