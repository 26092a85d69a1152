"""The shapes of VoxParity's `SessionDriver` contract, for when its package is not installed."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, JsonValue

from earmark.evals.voxparity.items import ToolDef


@dataclass(frozen=True, slots=True)
class DriverCapabilities:
    family: str
    audio_in: bool
    audio_out: bool
    native_tools: bool
    deterministic_turns: bool
    text_twin: bool
    perception_probe: bool


class ToolCall(BaseModel):
    tool: str
    args: dict[str, JsonValue] = {}


class TurnResult(BaseModel):
    text: str = ""
    tool_calls: list[ToolCall] = []
    raw: dict[str, JsonValue] = {}


@dataclass(frozen=True, slots=True)
class SessionContext:
    """Exactly one of `audio_path` and `text_input` is set."""

    system_prompt: str
    tools: Sequence[ToolDef] = ()
    history: Sequence[TurnResult] = ()
    text_input: str | None = None
    audio_path: str | None = None
