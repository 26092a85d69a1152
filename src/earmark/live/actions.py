"""What the turn machine asks its driver to do: send an event, or run a job and report back.

Jobs compare by identity, so a result always finds the very job that it answers.
"""

from dataclasses import dataclass

from earmark.events import ServerEvent
from earmark.models import Turn
from earmark.recall.pipeline import Draft, Heard, Matched
from earmark.requests import RecallRequest


@dataclass(frozen=True, eq=False, slots=True)
class Match:
    """Run the match stage on a partial transcript. Gives a `Matched`."""

    request: RecallRequest
    turn_id: str | None


@dataclass(frozen=True, eq=False, slots=True)
class Prepare:
    """Give a `Draft` that is up to date: `previous` itself if it still is, else a new one."""

    request: RecallRequest
    heard: Heard
    previous: Draft | None


@dataclass(frozen=True, eq=False, slots=True)
class Refine:
    """Give a better `Draft` within the budget, or None."""

    draft: Draft
    budget_ms: float


@dataclass(frozen=True, eq=False, slots=True)
class Store:
    """Make a turn durable. Gives whether it was stored."""

    turn: Turn
    heard_at: float
    """When it began, on the machine's clock. It dates a new turn that names no time."""


@dataclass(frozen=True, eq=False, slots=True)
class EndSession:
    """End the session. Gives None."""


Job = Match | Prepare | Refine | Store | EndSession
Result = Matched | Draft | bool | None
Action = Job | ServerEvent
