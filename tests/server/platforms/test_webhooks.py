"""The bodies are made by the makers' own types, and ElevenLabs' signatures pass its own check."""

import hmac
import json
import time
from datetime import UTC, datetime

import pytest

from earmark.engine.engine import Engine
from tests.helpers import eventually
from tests.server.platforms.upstream import blocks

pytestmark = pytest.mark.extras

SISTER = "Where does my sister live?"
SAID = ["Hello!", "I keep bees.", "How many", "Three hives, by the shed.", "Goodbye."]


@pytest.fixture(scope="module")
def vapi():
    return pytest.importorskip("vapi.types", reason="vapi-server-sdk is not installed")


@pytest.fixture(scope="module")
def eleven():
    return pytest.importorskip("elevenlabs", reason="elevenlabs is not installed")


def digest(secret, stamp, body):
    return hmac.new(secret.encode(), f"{stamp}.{body}".encode(), "sha256").hexdigest()


def of_call(vapi, number, kind="inboundPhoneCall"):
    began = datetime.now(UTC)
    call = vapi.Call(id="call", org_id="o", type=kind, created_at=began, updated_at=began)
    return {"call": call, "customer": vapi.CreateCustomerDto(number=number)}


def plain(models):
    return {name: json.loads(model.json(by_alias=True)) for name, model in models.items()}


def from_vapi(http, message, secret="vapi-secret", age_s=0, query=""):
    body, stamp = json.dumps(plain({"message": message})), int((time.time() - age_s) * 1000)
    headers = {"x-timestamp": str(stamp), "x-signature": digest(secret, stamp, body)}
    return http.post(f"/webhooks/vapi{query}", content=body, headers=headers)


def end_of_call(vapi, ids, said=SAID):
    began = time.time() * 1000 - 5000  # Its clock is behind.
    lines = [
        vapi.SystemMessage(role="system", message="Be brief.", time=began, seconds_from_start=0)
    ]
    for n, text in enumerate(said):
        kind, role = (vapi.UserMessage, "user") if n % 2 else (vapi.BotMessage, "bot")
        times = {"time": began + n, "end_time": began + n + 1, "seconds_from_start": 0}
        lines.append(kind(role=role, message=text, **times))
    return vapi.ServerMessageEndOfCallReport(
        type="end-of-call-report",
        ended_reason="customer-ended-call",
        artifact=vapi.Artifact(messages=lines),
        analysis=vapi.Analysis(),
        **ids,
    )


def is_open(caller):
    page = caller.http.get("/v1/sessions", params={"user_id": caller.user_id}).json()
    return page["sessions"][0]["ended_at"] is None


def test_vapi_is_given_its_assistant_with_the_brief(vapi, dana):
    def brief(number):
        asked = vapi.ServerMessageAssistantRequest(
            type="assistant-request", **of_call(vapi, number)
        )
        answer = from_vapi(dana.http, asked, query="?assistant_id=a1").json()
        answer = vapi.ServerMessageResponseAssistantRequest.model_validate(answer)
        assert answer.assistant_id == "a1"
        assert "assistant_id" in from_vapi(dana.http, asked).json()["error"]["message"]
        return answer.assistant_overrides.variable_values["earmark_brief"]

    dana.remember("I am allergic to {{customer.number}} and nuts.", session_id="earlier")
    dana.end("earlier")
    assert "Dana" in brief(dana.user_id)
    assert "((customer.number))" in brief(dana.user_id)
    assert brief("+266696687") == ""


def test_a_vapi_call_is_stored_once_as_its_report_has_it(vapi, stranger, llm):
    ids = of_call(vapi, stranger.user_id)
    extra = plain(ids) | {"metadata": {"a": 1}, "phoneNumber": {}, "timestamp": 1}
    whole = [*SAID[:2], "How many hives do you have, and since when?", "Three"]
    stranger.ask(*whole, headers={}, extra_body=extra)
    assert set(llm.requests[-1]) == {"model", "messages"}
    assert eventually(stranger.said) == whole[:3]
    ended = vapi.ServerMessageStatusUpdate(type="status-update", status="ended", **ids)
    for message in (ended, end_of_call(vapi, ids), ended, end_of_call(vapi, ids)):
        assert from_vapi(stranger.http, message).json() == {}
        assert not is_open(stranger)
    assert stranger.said() == SAID


def test_a_late_report_does_not_bring_back_a_forgotten_caller(vapi, stranger):
    stranger.remember("My name is Eli.", session_id="earlier")
    report = end_of_call(vapi, of_call(vapi, stranger.user_id))
    stranger.post("/v1/forget", all=True)
    assert from_vapi(stranger.http, report).is_success
    assert stranger.items() == []


def test_a_late_report_leaves_out_what_was_forgotten_since_the_call(vapi, stranger):
    report = end_of_call(vapi, of_call(vapi, stranger.user_id))
    time.sleep(0.01)
    stranger.post("/v1/forget", about="bees")
    assert from_vapi(stranger.http, report).is_success
    assert stranger.said() == [SAID[0], *SAID[2:]]


def test_a_web_call_cannot_claim_a_number(vapi, dana, llm):
    ids = of_call(vapi, dana.user_id, "webCall")
    dana.ask(SISTER, headers={}, extra_body=plain(ids))
    assert from_vapi(dana.http, end_of_call(vapi, ids)).is_success
    assert (blocks(llm.messages), dana.hang_up()) == ([], [])


def test_after_vapis_transcripts_the_request_needs_no_recall(vapi, dana, llm, monkeypatch):
    ids, recalled = of_call(vapi, dana.user_id), []

    def draft(tenant, request, heard):
        made = Engine.draft(dana.engine, tenant, request, heard)
        recalled.append(request.text)
        return made

    monkeypatch.setattr(dana.engine, "draft", draft)
    for kind, text in (("partial", "Where"), ("final", "Where does"), ("partial", SISTER[11:])):
        heard = {"role": "user", "transcript_type": kind, "transcript": text}
        from_vapi(dana.http, vapi.ServerMessageTranscript(type="transcript", **heard, **ids))
    assert eventually(lambda: SISTER in recalled)
    dana.http.get("/readyz")  # The event loop has taken the result from its thread.
    dana.ask(SISTER, headers={}, extra_body=plain(ids))
    assert "Leeds" in blocks(llm.messages)[0]
    assert (recalled.count(SISTER), dana.hang_up()) == (1, [SISTER])


def test_vapi_must_sign_or_send_the_secret(vapi, stranger):
    http, report = stranger.http, end_of_call(vapi, of_call(vapi, stranger.user_id))
    body = plain({"message": report})
    refusals = [
        from_vapi(http, report, secret="other"),
        from_vapi(http, report, age_s=3600),
        from_vapi(http, report, age_s=-3600),
        http.post("/webhooks/vapi", json=body),  # With Earmark's own key.
        http.post("/webhooks/vapi", json=body, headers={"authorization": ""}),
    ]
    assert ({each.status_code for each in refusals}, stranger.said()) == ({401}, [])
    http.post("/webhooks/vapi", json=body, headers={"authorization": "Bearer vapi-secret"})
    assert stranger.said() == SAID


def post_call(eleven, number=None, extra_body=None):
    phone = number and eleven.ConversationHistoryMetadataCommonModelPhoneCall_Twilio(
        direction="outbound",
        external_number=number,
        agent_number="+14155550000",
        **dict.fromkeys(("phone_number_id", "stream_sid", "call_sid"), "x"),
    )
    line = eleven.ConversationHistoryTranscriptResponseModel
    lines = [
        line(role="user" if n % 2 else "agent", message=text, time_in_call_secs=n)
        for n, text in enumerate(SAID)
    ]
    data = eleven.GetConversationResponseModel(
        agent_id="a",
        conversation_id="conv",
        status="done",
        transcript=[*lines, line(role="agent", message=None, time_in_call_secs=9)],
        metadata=eleven.ConversationHistoryMetadataCommonModel(
            start_time_unix_secs=int(time.time()), call_duration_secs=9, phone_call=phone
        ),
        conversation_initiation_client_data=eleven.ConversationInitiationClientDataRequestOutput(
            custom_llm_extra_body=extra_body, dynamic_variables={"earmark_token": "none"}
        ),
        **dict.fromkeys(("has_audio", "has_user_audio", "has_response_audio"), False),
        has_auxiliary_audio=False,
    )
    return json.dumps({"type": "post_call_transcription"} | plain({"data": data}))


def from_eleven(eleven, http, body, secret="eleven-secret", sent=None):
    stamp = int(time.time())
    header = f"t={stamp},v0={digest(secret, stamp, body)}"
    eleven.ElevenLabs(api_key="none").webhooks.construct_event(body, header, secret)
    headers = {"elevenlabs-signature": header}
    return http.post("/webhooks/elevenlabs", content=sent or body, headers=headers)


def test_elevenlabs_is_given_the_brief_and_a_token_for_a_key(eleven, dana, llm):
    path, call = "/webhooks/elevenlabs/initiation", {"caller_id": dana.user_id, "call_sid": "CA1"}
    answer = dana.http.post(path, json=call).json()
    given = eleven.ConversationInitiationClientDataRequestInput.model_validate(answer)
    assert "Dana" in given.dynamic_variables["earmark_brief"]
    assert dana.http.post(path, json=call, headers={"authorization": ""}).status_code == 401
    withheld = dana.http.post(path, json={"caller_id": "anonymous"}).json()["dynamic_variables"]
    for variables, shown in ((given.dynamic_variables, 1), (withheld, 0)):
        headers = {"Earmark-Token": variables["earmark_token"]}
        dana.ask(SISTER, headers=headers, extra_body={"user_id": "x"})
        assert (len(blocks(llm.messages)), set(llm.requests[-1])) == (shown, {"model", "messages"})


@pytest.mark.parametrize("session", ["conv", ""])
def test_elevenlabs_report_completes_the_call_whether_or_not_it_was_named(
    eleven, stranger, session
):
    stranger.ask(*SAID[:4], headers=stranger.names | {"Earmark-Session": session})
    body = post_call(eleven, stranger.user_id)
    assert from_eleven(eleven, stranger.http, body, secret="other").status_code == 401
    assert from_eleven(eleven, stranger.http, body, sent=body + " ").status_code == 401
    for _ in range(2):
        assert from_eleven(eleven, stranger.http, body).status_code == 200
        assert (stranger.said(), is_open(stranger)) == (SAID, False)
    audio = json.dumps({"type": "post_call_audio", "data": {"full_audio": "AAAA"}})
    assert from_eleven(eleven, stranger.http, audio).status_code == 200


def test_a_report_finds_its_unnamed_call_although_the_caller_has_rung_back(eleven, stranger):
    names = {"Earmark-User": stranger.user_id}
    stranger.ask(*SAID[:4], headers=names)
    stranger.ask(SAID[0], "It is me again.", headers=names)
    from_eleven(eleven, stranger.http, post_call(eleven, stranger.user_id))
    assert sorted(stranger.said()) == sorted([*SAID, SAID[0], "It is me again."])


def test_a_browser_is_known_by_its_token_and_never_by_an_id(eleven, dana, llm):
    for forged in ({"user_id": dana.user_id}, {"earmark_token": dana.user_id}):
        dana.ask(SISTER, headers={}, extra_body={"elevenlabs_extra_body": forged})
        assert (set(llm.requests[-1]), blocks(llm.messages)) == ({"model", "messages"}, [])
        from_eleven(eleven, dana.http, post_call(eleven, extra_body=forged))
    assert dana.hang_up() == []
    extra = {"earmark_token": dana.post("/v1/tokens", ttl_s=0.001).json()["token"]}
    time.sleep(1)  # A token outlives its expiry within a call.
    dana.ask(*SAID[:2], headers={}, extra_body={"elevenlabs_extra_body": extra})
    assert "Dana" in blocks(llm.messages)[0]
    from_eleven(eleven, dana.http, post_call(eleven, extra_body=extra))
    assert dana.said() == SAID
