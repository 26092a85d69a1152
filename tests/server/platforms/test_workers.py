import os
import signal
import sys
from itertools import pairwise

import pytest

from tests.server.faults.served import PRIVATE, USER, serving, until
from tests.server.faults.test_workers import pids
from tests.server.platforms.upstream import blocks, upstream

pytestmark = [
    pytest.mark.extras,
    pytest.mark.skipif(sys.platform != "linux", reason="workers need Linux"),
]


def test_a_call_is_one_call_whichever_worker_each_request_reaches_and_if_they_die(tmp_path):
    said, messages = [], []

    def exchange(number):
        said.extend([f"Is {PRIVATE} {number} Anya?", f"It is number {number}."])
        messages.append({"role": "user", "content": said[-2]})
        body = {"model": "gpt-5.6", "messages": messages}
        server.http.post("/v1/proxy/chat/completions", json=body).raise_for_status()
        messages.append({"role": "assistant", "content": said[-1]})

    def stored():
        server.http.get("/v1/export", params={"user_id": USER}).raise_for_status()
        page = server.http.get("/v1/items", params={"user_id": USER, "kind": "turn"}).json()
        return [turn["text"] for turn in page["items"][1:]]

    with (
        upstream() as llm,
        serving(
            tmp_path / "data",
            tmp_path / "log",
            workers=2,
            proxy_recall_ms=5000,
            proxy_base_url=llm.url,
        ) as server,
    ):
        server.log = tmp_path / "log"
        server.http.headers.update({"connection": "close", "earmark-user": USER})
        server.remember({"text": f"My {PRIVATE} is called Anya."})
        for number in range(12):
            exchange(number)
        prompts = [request["messages"] for request in llm.requests]
        assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(prompts))
        assert "called Anya" in blocks(llm.messages)[0]
        assert stored() == said[:-1]
        for index, pid in enumerate(pids(server)):
            os.kill(pid, signal.SIGKILL)
            until(lambda index=index, pid=pid: pids(server)[index] != pid)
            for _ in range(4):
                exchange(len(said) // 2)
        until(lambda: stored() == said[:-1])
