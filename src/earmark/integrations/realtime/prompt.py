"""Keeps the one memory item of a Realtime conversation current, and in its place."""

from openai.types.realtime import RealtimeServerEvent

from earmark.integrations.realtime.session import Json
from earmark.shapes.blocks import is_own, own_id


class Prompt:
    """Does no I/O: it follows the server's events, and returns the events to send."""

    def __init__(self) -> None:
        self._order: list[str] = []
        """The conversation's items, without the memory item."""
        self._users: set[str] = set()
        self._item_id: str | None = None
        self._placed: tuple[str | None, str | None] | None = None

    @property
    def last_user(self) -> str | None:
        return next((each for each in reversed(self._order) if each in self._users), None)

    def place(self, block: str | None) -> list[Json]:
        """Make `block` the only one, just before the last user message or else last."""
        user = self.last_user
        if self._placed == (block, user):
            return []  # Left where it is, it stays in the prompt cache.
        events: list[Json] = []
        if self._item_id:
            events.append({"type": "conversation.item.delete", "item_id": self._item_id})
        self._placed, self._item_id = (block, user), own_id() if block else None
        if block:
            content = [{"type": "input_text", "text": block}]
            item = {"id": self._item_id, "type": "message", "role": "system", "content": content}
            events.append({"type": "conversation.item.create", "item": item})
            if user:
                events[-1]["previous_item_id"] = ["root", *self._order][self._order.index(user)]
        return [event | {"event_id": own_id()} for event in events]

    def refused(self) -> None:
        self._placed = None

    def receive(self, event: RealtimeServerEvent) -> bool:
        """Return whether the event is about a memory item."""
        match event.type:
            case "conversation.item.added" | "conversation.item.created" | "conversation.item.done":
                if is_own(item_id := event.item.id or ""):
                    return True
                if item_id not in self._order:
                    if event.type == "conversation.item.done":
                        return False  # It was deleted before it was done.
                    self._insert(item_id, event.previous_item_id)
                if getattr(event.item, "role", None) == "user":
                    self._users.add(item_id)
                if is_own(event.previous_item_id):  # The application never heard of that one.
                    event.previous_item_id = [None, *self._order][self._order.index(item_id)]
            case "conversation.item.deleted":
                if event.item_id in self._order:
                    self._order.remove(event.item_id)
                return is_own(event.item_id)
        return False

    def _insert(self, item_id: str, previous: str | None) -> None:
        if previous in self._order:
            self._order.insert(self._order.index(previous) + 1, item_id)
        elif previous in (None, "root"):
            self._order.insert(0, item_id)
        else:
            # An item from before the bridge can anchor the memory item too.
            self._order += [item_id] if is_own(previous) else [str(previous), item_id]
