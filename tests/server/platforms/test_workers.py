import sys

import pytest

from tests.server.faults.served import PRIVATE, USER, serving
from tests.server.platforms.upstream import blocks, upstream

pytestmark = [
    pytest.mark.extras,
    pytest.mark.skipif(sys.platform != "linux", reason="workers need Linux"),
]


def test_a_call_is_one_call_whichever_worker_each_request_reaches(tmp_path):
    with (
        upstream() as llm,
        serving(tmp_path / "data", tmp_path / "log", workers=2, proxy_base_url=llm.url) as server,
    ):
        server.http.headers.update({"connection": "close", "earmark-user": USER})
        server.remember({"text": f"My {PRIVATE} is called Anya."})
        said, messages = [], []
        for number in range(12):
            said += [f"Is {PRIVATE} {number} Anya?", f"It is number {number}."]
            messages.append({"role": "user", "content": said[-2]})
            before = llm.requests[-1]["messages"] if number else []
            body = {"model": "gpt-5.6", "messages": messages}
            server.http.post("/v1/proxy/chat/completions", json=body).raise_for_status()
            assert llm.messages[: len(before)] == before
            messages.append({"role": "assistant", "content": said[-1]})
        assert "called Anya" in blocks(llm.messages)[0]
        export = server.http.get("/v1/export", params={"user_id": USER})
        query = {"user_id": USER, "kind": "turn"}
        turns = server.http.get("/v1/items", params=query).json()["items"]
        assert [turn["text"] for turn in turns[1:]] == said[:-1]
        assert said[-2] in export.text
