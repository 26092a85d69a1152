"""One model per verb. `Memory`, `Client` and the routes all validate with these, once."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from earmark.fields import (
    MAX_PAGE,
    MAX_TURNS,
    DeadlineMs,
    Id,
    K,
    MaxTokens,
    Moment,
    MomentOrDayEnd,
    Text,
    Timezone,
    within,
)
from earmark.models import Kind, Status, Turn

DEFAULT_K = 5
TOKENS_PER_MEMORY = 86


class UserRequest(BaseModel):
    """A request about one user."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    user_id: Id


class TurnsRequest(UserRequest):
    session_id: Id
    turns: Annotated[list[Turn], AfterValidator(lambda turns: within(turns, MAX_TURNS, "turns"))]
    timezone: Timezone | None = None


class RecallRequest(UserRequest):
    text: Text | None = Field(default=None, description="Leave out for the opening brief.")
    session_id: Id | None = None
    speaker: Id | None = None
    timezone: Timezone | None = None
    k: K = DEFAULT_K
    max_tokens: MaxTokens | None = None
    now: Moment | None = Field(default=None, description="Anchors the dates in `text`.")
    as_of: MomentOrDayEnd | None = Field(default=None, description="Asks what held then.")
    deadline_ms: DeadlineMs = Field(default=0, description="How long to wait for a better ranking.")

    @property
    def budget(self) -> int:
        """The most tokens that the context may take."""
        return self.max_tokens or TOKENS_PER_MEMORY * max(self.k, DEFAULT_K)


class EndRequest(UserRequest):
    session_id: Id
    wait: bool = False


class ItemsRequest(UserRequest):
    kind: Kind | None = None
    status: Status | None = None
    session_id: Id | None = None
    limit: int = Field(default=100, ge=1, le=MAX_PAGE)
    cursor: Id | None = None
