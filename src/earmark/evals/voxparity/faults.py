"""Finds the tool calls that no agent could run, whatever the gold is."""

from collections.abc import Sequence
from enum import StrEnum

from earmark.evals.voxparity.contract import ToolCall
from earmark.evals.voxparity.items import Param, ToolDef

UNREADABLE = "_malformed"
"""Stands for arguments that were no JSON object. No gold takes an argument of this name, so a
garbled call cannot pass for a bare one."""

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


class Fault(StrEnum):
    OFF_MENU = "off the menu"
    MALFORMED = "malformed"


def fault_of(call: ToolCall, menu: Sequence[ToolDef]) -> Fault | None:
    tool = next((tool for tool in menu if tool.name == call.tool), None)
    if tool is None:
        return Fault.OFF_MENU
    if UNREADABLE in call.args or not all(_meets(call, param) for param in tool.params):
        return Fault.MALFORMED
    return None


def _meets(call: ToolCall, param: Param) -> bool:
    value = call.args.get(param.name)
    if value is None:
        return not param.required
    if isinstance(value, float) and value.is_integer():  # JSON Schema takes 2.0 for an integer.
        value = int(value)
    return param.type not in _TYPES or type(value) in _TYPES[param.type]
