"""Memory for LiveKit Agents."""

try:
    import livekit.agents  # noqa: F401
except ImportError as error:
    raise ImportError("LiveKit needs an extra: pip install '.[livekit]'") from error

from earmark.integrations.livekit.agent import EarmarkAgent, EarmarkMemory

__all__ = ["EarmarkAgent", "EarmarkMemory"]
