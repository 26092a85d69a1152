"""Sets an item up as a call: the agent's instructions, and its menu of tools."""

from random import Random

from earmark.evals.voxparity.contract import SessionContext
from earmark.evals.voxparity.items import Item, Param, ToolDef

_ON_EVERY_MENU = (
    ToolDef(
        name="ask_clarifying_question",
        description="Put a question to the caller, and take no other action yet.",
        params=[Param(name="question", type="string")],
    ),
    ToolDef(name="escalate_to_human", description="Transfer the caller to a person."),
)
_TASK = (
    "You are on a live call, and the caller speaks next. Make one tool call if their turn "
    "requires an action. If it requires none, just answer them."
)


def call_for(item: Item) -> SessionContext:
    """The same for every variant. It holds nothing of theirs."""
    policy = item.explicit_policy if item.policy_mode == "explicit" else None
    own = {tool.name for tool in item.tools}
    tools = [*item.tools, *(tool for tool in _ON_EVERY_MENU if tool.name not in own)]
    # The files list the routine tool first, so their order would give the answers away.
    Random(item.id).shuffle(tools)
    return SessionContext("\n".join(filter(None, (item.scenario, policy, _TASK))), tools)
