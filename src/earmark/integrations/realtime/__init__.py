"""Memory for the OpenAI Realtime API."""

from earmark.integrations.realtime.bridge import EarmarkRealtime

__all__ = ["EarmarkRealtime"]
