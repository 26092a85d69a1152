"""Has a text LLM choose a tool, given a caller's words and the note on how they sounded."""

import json

from earmark.evals.voxparity.contract import SessionContext, ToolCall, TurnResult
from earmark.evals.voxparity.faults import UNREADABLE
from earmark.evals.voxparity.items import ToolDef
from earmark.language.llm import LLM, Tool

# The same with a note and without, so that the note is all that differs between two decisions.
_FORMAT = (
    'The caller\'s turn comes as JSON. "words" is what they said. "heard", if present, is what a '
    "listener noticed in the audio besides the words. Take it into account."
)


def decide(llm: LLM, ctx: SessionContext, words: str, note: str | None) -> TurnResult:
    system = f"{ctx.system_prompt}\n{_FORMAT}"
    if ctx.history:
        earlier = [
            {"said": turn.text, "called": [[call.tool, call.args] for call in turn.tool_calls]}
            for turn in ctx.history
        ]
        system += f"\nYour earlier turns in this call: {json.dumps(earlier, ensure_ascii=False)}"
    # As JSON, so that nothing a caller says can pass for a note.
    turn = json.dumps({"words": words} | ({"heard": note} if note else {}), ensure_ascii=False)
    reply = llm.act(system, turn, [_tool(tool) for tool in ctx.tools])
    calls = [
        ToolCall(tool=call.name, args={UNREADABLE: True} if call.args is None else call.args)
        for call in reply.calls
    ]
    return TurnResult(
        text=reply.text, tool_calls=calls, raw={"asr_transcript": words, "note": note}
    )


def _tool(tool: ToolDef) -> Tool:
    schema = {
        "type": "object",
        "properties": {p.name: {"type": p.type, "description": p.description} for p in tool.params},
        "required": [p.name for p in tool.params if p.required],
    }
    return Tool(tool.name, tool.description, schema)
