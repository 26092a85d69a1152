import pytest

from earmark.integrations import caller_id


@pytest.mark.parametrize(
    "raw",
    [
        *(None, "", "  ", "Anonymous", "UNKNOWN", "Private Number", "No Caller ID", "withheld"),
        *("+266696687", "+17378742833", "86282452253", "+00000000000", "+anonymous"),
        *("+0", "+1 (000) 000-0000", "0000000000", "unknown_caller_id"),
        *("sip:anonymous@anonymous.invalid", "sip:Restricted@10.0.0.1:5060", "client:Anonymous"),
        '"Anonymous" <sip:anonymous@pbx.example>;tag=1',
        *("null", "None", "undefined", "{{system__caller_id}}", "acme:{{ customer.number }}"),
    ],
)
def test_what_stands_in_for_a_withheld_id_is_nobody(raw):
    assert caller_id(raw) is None


@pytest.mark.parametrize(
    "raw",
    [
        "+14155550123",
        "sip:dana@pbx.example",
        "0",
        "Nil",
        "王",
        "private-ryan",
        "anonymous-7f3a",
        "*",
    ],
)
def test_any_other_id_is_kept(raw):
    assert caller_id(raw) == raw
