"""Puts blocks in the prompts of a cascaded agent."""

import sys

from livekit.agents import llm

from earmark.integrations.call import Call
from earmark.shapes.blocks import has_breakpoints

# The item that a block stands beside, and whether it stands after it. So the block of a discarded
# generation, whose message never joins the history, is never shown again.
_Spot = tuple[str, bool]


class Prompts:
    def __init__(self, call: Call, preloaded: llm.ChatContext) -> None:
        self._call = call
        self._preloaded = {item.id for item in preloaded.items}
        self._kept: dict[_Spot, llm.ChatMessage | None] = {}
        self._agent: object = None

    async def with_blocks(
        self, chat_ctx: llm.ChatContext, agent: object, model: object
    ) -> llm.ChatContext:
        """A copy, since LiveKit passes the original again after a tool's result."""
        if agent is not self._agent:  # Another agent's prompt begins otherwise anyway.
            self._agent, self._kept = agent, {}
        spot, text = (chat_ctx.items[-1].id if chat_ctx.items else "", True), None
        for message in chat_ctx.messages():
            if message.role == "user" and message.id not in self._preloaded:
                spot, text = (message.id, False), message.text_content
        blocks = self._kept if _needs_its_prefix(model) else {}
        if spot not in blocks:
            earlier = _woven(chat_ctx.items, blocks)
            ids = {block.id for block in blocks.values() if block}
            shown = [item.text_content for item in earlier if item.id in ids]
            found = await self._call.block(text, after=shown)
            if not self._call.stale.isdisjoint(shown):
                blocks.clear()  # One prompt sent whole is the price of forgetting.
            # Most providers' adapters hoist a system message, or label it as instructions.
            blocks[spot] = llm.ChatMessage(role="user", content=[found]) if found else None
        return llm.ChatContext(_woven(chat_ctx.items, blocks) or [*filter(None, [blocks[spot]])])


def _woven(
    items: list[llm.ChatItem], blocks: dict[_Spot, llm.ChatMessage | None]
) -> list[llm.ChatItem]:
    woven: list[llm.ChatItem] = []
    for item in items:
        before, after = blocks.get((item.id, False)), blocks.get((item.id, True))
        for block in filter(None, (before, after)):
            block.created_at = item.created_at  # `ChatContext.insert` sorts by it.
        woven += filter(None, (before, item, after))
    return woven


def _needs_its_prefix(model: object) -> bool:
    """Whether the model loses its chain or its cache unless each prompt extends the last.

    The Anthropic plugin does not: it replays no thinking, and has a breakpoint before the block.
    """
    if isinstance(model, llm.FallbackAdapter):
        return any(map(_needs_its_prefix, model._llm_instances))
    responses = sys.modules.get("livekit.plugins.openai.responses")
    if responses and isinstance(model, responses.LLM):
        return True
    return isinstance(model, llm.LLM) and has_breakpoints(model.model)
