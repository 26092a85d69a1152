"""The remote client. It loads no model and no numerical library."""

from earmark.client.http import Client
from earmark.client.stream import Stream

__all__ = ["Client", "Stream"]
