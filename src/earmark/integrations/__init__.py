"""Memory for voice frameworks. Each module translates one framework's events for a `Call`."""

from earmark.integrations.call import Call
from earmark.shapes.callers import caller_id

__all__ = ["Call", "caller_id"]
