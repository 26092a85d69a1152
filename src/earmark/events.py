"""The stream's vocabulary: its options, and the events that travel each way.

As with the other shapes, what a client sends is checked strictly, and what it receives tolerates
whatever a newer server adds.
"""

import json
from contextlib import suppress
from copy import copy
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from earmark import errors
from earmark.shapes.bulk import MAX_MESSAGE_VALUES, check_values
from earmark.shapes.fields import (
    MAX_DEADLINE_MS,
    DeadlineMs,
    Id,
    K,
    MaxTokens,
    Moment,
    Text,
    Timezone,
    mended,
)
from earmark.shapes.models import Delivery, Recall, TurnFields
from earmark.shapes.requests import DEFAULT_K, UserRequest

_Milliseconds = Annotated[float, Field(ge=0, le=MAX_DEADLINE_MS, allow_inf_nan=False)]

TIMEZONE_HEADER = "earmark-timezone"
"""In the answer to the handshake: the zone in which the stream's turns are dated."""

TURN_END_MS = 750
"""Longer than most pauses within a sentence, and shorter than a wait for an answer."""


class StreamOptions(UserRequest):
    """The query of `/v1/stream`."""

    session_id: Id
    pause_ms: _Milliseconds = 200
    window_ms: _Milliseconds = 500
    k: K = DEFAULT_K
    max_tokens: MaxTokens | None = None
    speaker: Id | None = None
    timezone: Timezone | None = None
    language: Id | None = None
    autocommit: bool = True
    rate: int = Field(default=16_000, ge=8_000, le=48_000)
    transcribe: Literal["client", "server"] = "client"
    turn_end_ms: _Milliseconds = TURN_END_MS
    matches: bool = False


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class SpeechStart(_Strict):
    """Speech began or resumed."""

    type: Literal["speech_start"] = "speech_start"
    turn_id: Id
    speaker: Id | None = None


class Transcript(_Strict):
    """Replaces the text of one segment of a turn, or appends to it."""

    type: Literal["transcript"] = "transcript"
    turn_id: Id
    text: Text
    segment: int = Field(default=0, ge=0, lt=2**63)
    final: bool = False
    append: bool = False


class SpeechStop(_Strict):
    """Silence began `silence_ms` ago."""

    type: Literal["speech_stop"] = "speech_stop"
    turn_id: Id
    silence_ms: float = Field(default=0, ge=0, allow_inf_nan=False)


class RecallNow(_Strict):
    """Asks for the memories for `text`, else for the turn, else for the opening brief."""

    type: Literal["recall"] = "recall"
    request_id: Id
    turn_id: Id | None = None
    text: Text | None = None
    speaker: Id | None = None
    now: Moment | None = None
    deadline_ms: DeadlineMs = 0


class Commit(TurnFields):
    """Stores a turn: `text` if it is given, else what was heard."""

    type: Literal["commit"] = "commit"
    turn_id: Id
    text: Text | None = None
    request_id: Id | None = None


class Cancel(_Strict):
    """Drops a turn that was not committed."""

    type: Literal["cancel"] = "cancel"
    turn_id: Id


class Configure(_Strict):
    """No turn that is open while `store` is false is kept."""

    type: Literal["configure"] = "configure"
    store: bool


class End(_Strict):
    """Ends the session."""

    type: Literal["end"] = "end"
    request_id: Id | None = None


class Ready(BaseModel):
    """The user is loaded. Always the first event."""

    type: Literal["ready"] = "ready"
    session_id: str


class Matched(BaseModel):
    """The known entities that a turn's text names so far. Sent only with `matches=true`."""

    type: Literal["matched"] = "matched"
    turn_id: str
    text: str
    entities: list[str]


class Memories(Recall):
    """A recall: the answer to `request_id`, or a push when that is None."""

    type: Literal["memories"] = "memories"
    turn_id: str | None = None
    request_id: str | None = None
    forgotten: int = 0
    """Once it has risen, an earlier context may show what has been forgotten."""


class Committed(BaseModel):
    """The turn is durable, or was empty or withheld (`stored` is false)."""

    type: Literal["committed"] = "committed"
    turn_id: str
    stored: bool
    withheld: bool = False
    """Whether its words were kept out: they were off the record, or were forgotten."""
    request_id: str | None = None


class Cue(BaseModel):
    """How the turn sounded. Sent only for audio."""

    type: Literal["cue"] = "cue"
    turn_id: str
    delivery: Delivery
    note: str | None = None
    speaker: str | None = None
    """The enrolled member whose voice it is, when the client named nobody and Earmark is sure."""


class Ended(BaseModel):
    """The session has ended. Always the last event."""

    type: Literal["ended"] = "ended"
    request_id: str | None = None


class Error(BaseModel):
    """Something failed, and the connection stays open."""

    type: Literal["error"] = "error"
    code: str
    message: str
    turn_id: str | None = None
    request_id: str | None = None

    @classmethod
    def of(
        cls, error: errors.EarmarkError, turn_id: str | None = None, request_id: str | None = None
    ) -> "Error":
        return cls(code=error.code, message=str(error), turn_id=turn_id, request_id=request_id)


# The speech events travel both ways: a server that transcribes sends them too.
SpeechEvent = SpeechStart | Transcript | SpeechStop
ClientEvent = SpeechEvent | RecallNow | Commit | Cancel | Configure | End
ServerEvent = SpeechEvent | Ready | Matched | Memories | Committed | Cue | Ended | Error

_CLIENT_EVENT: TypeAdapter[ClientEvent] = TypeAdapter(
    Annotated[ClientEvent, Field(discriminator="type")]
)
_CLIENT_TYPES = ", ".join(kind.model_fields["type"].default for kind in get_args(ClientEvent))
_SERVER_EVENTS: dict[str, type[ServerEvent]] = {
    kind.model_fields["type"].default: kind for kind in get_args(ServerEvent)
}
_SERVER_EVENT: TypeAdapter[ServerEvent] = TypeAdapter(
    Annotated[ServerEvent, Field(discriminator="type")]
)
_ID: TypeAdapter[str] = TypeAdapter(Id)
# A `memories` frame has what was found first, and then what belongs to this one sending.
_SENDING = ("timings_ms", "pool", "type", "turn_id", "request_id", "forgotten")
_FOUND = Memories.model_fields.keys() - _SENDING
_SEAM = f',"{_SENDING[0]}":'


def encode(event: ClientEvent | ServerEvent) -> str:
    """The event as a text frame. It has `request_id` and `withheld` only where they apply."""
    if isinstance(event, Commit):
        # A repeated commit changes only the fields that it names.
        return event.model_dump_json(include=event.model_fields_set | {"type"})
    if isinstance(event, Error | RecallNow):
        return event.model_dump_json(exclude_none=True)
    fields = vars(event)
    unsaid = {name for name in ("request_id", "withheld") if not fields.get(name, True)}
    return event.model_dump_json(exclude=unsaid or None)


def read_client_event(frame: str) -> ClientEvent | Error:
    """The event in a client's frame, or the error to answer a malformed frame with."""
    try:
        check_values(frame.encode(errors="replace"), MAX_MESSAGE_VALUES, "the frame")
    except errors.TooLarge as refusal:
        return Error.of(refusal)
    try:
        return _CLIENT_EVENT.validate_json(frame)
    except ValidationError as failure:
        causes = failure.errors()
    fields = _salvage(frame)
    # Half an emoji costs no words, but an id is never mended: two that differ could become one.
    ids = f"{fields.get('turn_id')} {fields.get('request_id')}"
    if causes[0]["type"] in ("json_invalid", "string_unicode") and mended(ids) == ids:
        plain = json.dumps(fields, ensure_ascii=False)
        if (whole := mended(plain)) != plain:
            return read_client_event(whole)
    if causes[0]["type"].startswith("union_tag"):
        error = errors.Invalid(f"type must be one of {_CLIENT_TYPES}")
    else:
        error = errors.from_causes(causes)
    return Error.of(error, _id(fields.get("turn_id")), _id(fields.get("request_id")))


def read_server_event(frame: str | bytes) -> ServerEvent | None:
    """The event in a server's frame, less its unknown fields. None for an unknown event."""
    with suppress(ValidationError):  # In one pass, unless the server is a newer one.
        return _SERVER_EVENT.validate_json(frame)
    fields = _salvage(frame)
    kind = _SERVER_EVENTS.get(str(fields.get("type")))
    if kind is None:
        return None
    return kind.model_validate({name: fields[name] for name in fields.keys() & kind.model_fields})


class Repeats:
    """Writes or reads one connection's server events.

    The answer to a `recall` mostly repeats the push before it, and its caller is waiting. So what
    was found is serialised, and parsed, only once. The frames are the same either way.
    """

    def __init__(self) -> None:
        self._head = ""
        self._found: dict[str, Any] = {}

    def encode(self, event: ServerEvent) -> str:
        if not isinstance(event, Memories):
            return encode(event)
        fields = vars(event)
        if (found := {name: fields[name] for name in _FOUND}) != self._found:
            self._found, self._head = found, event.model_dump_json(include=_FOUND)[:-1]
        sending = {name: fields[name] for name in _SENDING}
        if not event.request_id:
            del sending["request_id"]
        return f"{self._head},{to_json(sending).decode()[1:]}"

    def read(self, frame: str | bytes) -> ServerEvent | None:
        head, _, tail = frame.rpartition(_SEAM) if isinstance(frame, str) else ("", "", "")
        # A newer server may put the fields in another order, and its frames are then read whole.
        if head and head == self._head and '"request_id":' not in head:
            rest = read_server_event("{" + _SEAM[1:] + tail)
            if rest and rest.model_fields_set | {"request_id"} == set(_SENDING):
                return rest.model_copy(update=_found_in(self._found))
        event = read_server_event(frame)
        if isinstance(event, Memories):
            self._head, self._found = head, _found_in(vars(event))
        return event


def _found_in(fields: dict[str, Any]) -> dict[str, Any]:
    """With lists of its own, since a caller may change those of an event."""
    return {name: copy(fields[name]) for name in _FOUND}


def _salvage(frame: str | bytes) -> dict[str, object]:
    # The standard parser reads more than pydantic's: lone surrogates, and deeper nesting.
    try:
        value = json.loads(frame)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _id(value: object) -> str | None:
    try:
        return _ID.validate_python(value)
    except ValidationError:
        return None
