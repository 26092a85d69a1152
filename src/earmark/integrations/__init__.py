"""Memory for voice frameworks. Each module translates one framework's events for a `Call`."""

from earmark.integrations.call import Call

__all__ = ["Call"]
