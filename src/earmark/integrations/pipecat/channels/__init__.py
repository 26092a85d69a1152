"""How each speech-to-speech service is given its blocks.

The provider keeps the conversation and reads the context only to begin it. So a block goes over the
service's connection: before the reply if that can be held, and otherwise once the model is idle.
"""

from pipecat.services.llm_service import LLMService

from earmark.integrations.call import Call
from earmark.integrations.link import log
from earmark.integrations.pipecat.channels.appending import GeminiLive, NovaSonic
from earmark.integrations.pipecat.channels.base import Channel
from earmark.integrations.pipecat.channels.items import Items, OpenAIRealtime
from earmark.integrations.pipecat.duplex import Duplex
from earmark.integrations.pipecat.prompt import is_a

__all__ = ["Channel", "channel"]

_CHANNELS: dict[str, type[Channel]] = {
    "OpenAIRealtimeLLMService": OpenAIRealtime,
    "GrokRealtimeLLMService": Items,
    "GeminiLiveLLMService": GeminiLive,
    "AWSNovaSonicLLMService": NovaSonic,
}


def channel(llm: LLMService, call: Call, turns: Duplex, patience_s: float) -> Channel:
    kind = next((kind for name, kind in _CHANNELS.items() if is_a(llm, name)), Channel)
    if missing := [name for name in kind.needs if not hasattr(llm, name)]:
        log.warning("This Pipecat's %s has no %s, so it gets only the brief", llm, missing[0])
        kind = Channel
    return kind(llm, call, turns, patience_s)
