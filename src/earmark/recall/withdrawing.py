"""The context for a turn that asks for something to be forgotten."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from earmark.graphs.requests import Request, may_ask, named_by
from earmark.graphs.user import UserGraphs
from earmark.language.embedder import Vectors
from earmark.language.reader import Line, Model, spans_in
from earmark.recall.found import Found
from earmark.recall.query import Ask
from earmark.recall.render import PARTS, Contents
from earmark.shapes.fence import FORGETTING
from earmark.shapes.models import CATEGORIES
from earmark.shapes.records import StoredTurn

# A request in a longer turn is still obeyed, but its recall would take too long.
_MAX_CHARS = 1_000
# The commonest words that only look like a request, which need not wait for the reader.
_REMINDING = re.compile(r"(?i)\b(?:do|can|did) you remember|\b(?:i|never) (?:remember|mind|keep)\b")
LATEST_TURNS = 4


def request_in(
    model: Model, ask: Ask, vector: Vectors, session: list[StoredTurn], unstored: Sequence[Line]
) -> Request | None:
    """The turn's request to forget, if any. `session` is the `LATEST_TURNS` that are stored."""
    text = ask.text[-_MAX_CHARS:]
    if not may_ask(text) or (_REMINDING.search(text) and not may_ask(_REMINDING.sub("", text))):
        return None
    stored = next((t for t in session[::-1] if (t.role, t.text) == ("user", ask.text)), None)
    if stored and stored.restored:
        return None
    before = session[: session.index(stored)] if stored else session
    # Read after the same talk as the learning will read it, or the two may disagree.
    lines = unstored or [Line(t.role, t.text) for t in before]
    spans = spans_in(text, model.tag(Line("user", text), lines))
    if not (said := [text[span.start : span.end] for span in spans if span.kind == "forget"]):
        return None
    own = [text[span.start : span.end] for span in spans if span.kind in CATEGORIES]
    turn = stored or StoredTurn(
        2**63, "", ask.session_id or "", "", "user", ask.speaker, text, ask.now, tokens=0, stamp=0
    )
    return Request(turn, vector, said, own)


def withdrawing(
    graphs: UserGraphs, model: Model, request: Request, contents: Contents
) -> Contents | None:
    """The contents without what a request will withdraw, and with a note. None if it will not."""
    if not (named := named_by(graphs, model, request, {})):
        return None
    gone = {(each.session_id, each.turn_id) for each in named}

    def left(part: Sequence[Found]) -> list[Found]:
        return [
            found._replace(related=tuple(left(found.related)))
            for found in part
            if gone.isdisjoint((each.session_id, each.turn_id) for each in found.item.sources)
        ]

    parts: dict[str, Any] = {part: left(getattr(contents, part)) for part in PARTS}
    return replace(contents, **parts, notes=(FORGETTING,))
