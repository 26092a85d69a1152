"""The opening brief, for an agent that speaks first."""

from datetime import timedelta

from earmark.language.surface import Form
from earmark.mind.items import is_past, told_by
from earmark.mind.ledger import Entry, slot_topic
from earmark.mind.mind import Mind
from earmark.recall.found import Found, found_claim, found_turn
from earmark.recall.persona import speakers_for, take_places
from earmark.recall.query import Ask
from earmark.recall.render import Contents
from earmark.recall.style import style_in_force
from earmark.records import StoredTurn

_UPCOMING = 2
_UPCOMING_WITHIN = timedelta(days=90)
_IDLE = (Form.SMALL_TALK | Form.ONLY_ASKS).value


def brief(mind: Mind, ask: Ask, k: int) -> Contents:
    last = _last_session(mind, ask)
    memories = _memories(mind, ask, last, k)
    return Contents(
        memories=memories,
        persona=_main_traits(mind, ask),
        style=style_in_force(mind, ask, None),
        notes=[f"The last session was on {mind.history[row].at.date()}." for row in last[-1:]],
        confidence=float(bool(memories)),
    )


def _last_session(mind: Mind, ask: Ask) -> list[int]:
    """The rows of the asker's latest session before this one. Records are no conversation."""
    history = mind.history
    sessions = [rows for key, rows in history.sessions.items() if key != ask.session_id]
    sessions.sort(key=lambda rows: history.order(rows[-1]), reverse=True)
    for rows in sessions:
        if own := [row for row in rows if _by_asker(history[row], ask, "user")]:
            return own
    return []


def _memories(mind: Mind, ask: Ask, last: list[int], k: int) -> list[Found]:
    """The name, what is coming up, and what the last session was about."""
    named = [e for e in mind.ledger.on_topic(slot_topic("name")) if _holds(mind, e, ask)]
    names = {entry.turn.speaker: entry for entry in sorted(named, key=lambda e: e.order)}
    today = ask.now.date()
    upcoming = [
        entry
        for entry in mind.ledger
        if entry.claim.valid_from is not None
        and max(today, entry.turn.at.date() + timedelta(days=1)) <= entry.claim.valid_from
        and entry.claim.valid_from <= today + _UPCOMING_WITHIN
        and _holds(mind, entry, ask)
    ]
    upcoming.sort(key=lambda entry: (entry.claim.valid_from, entry.order))
    plans = list({mind.ledger.statement(entry): entry for entry in upcoming}.values())
    entries = [*names.values(), *plans[:_UPCOMING]]
    found = [found_claim(mind, entry, ask.as_of) for entry in entries]

    history = mind.history
    told = {entry.turn.pk for entry in entries}
    wordings = {history.column("wording").item(row): row for row in last}
    rest = [row for row in wordings.values() if history[row].pk not in told]
    rest = [row for row in rest if not history.column("form")[row] & Form.SMALL_TALK.value]
    rest.sort(key=lambda row: _substance(mind, row), reverse=True)
    for row in sorted(rest[: max(k - len(found), 0)], key=history.order):
        found.append(found_turn(mind, history[row], told_by(mind, history[row]), ask.as_of))
    return found[:k]


def _main_traits(mind: Mind, ask: Ask) -> list[Found]:
    """Constraints, then what was said most often, then the newest."""
    ledger = mind.ledger
    rows = [row for who in speakers_for(mind, ask) for row in mind.right.traits(who).tolist()]
    traits = sorted(
        (ledger[row] for row in rows),
        key=lambda e: (e.claim.constraint, len(ledger.statement(e).entries), e.order),
        reverse=True,
    )
    return take_places(mind, ((1.0, entry) for entry in traits), ask)


def _substance(mind: Mind, row: int) -> tuple[bool, int, float]:
    history = mind.history
    learned = len(mind.ledger.of_turn(history[row].pk)) + len(mind.left.of_turn(row))
    return not history.column("form")[row] & _IDLE, learned, history.terms.lengths.values.item(row)


def _holds(mind: Mind, entry: Entry, ask: Ask) -> bool:
    current = not is_past(mind.ledger.statement(entry), ask.as_of)
    return entry.claim.kind == "fact" and current and _by_asker(entry.turn, ask, entry.turn.role)


def _by_asker(turn: StoredTurn, ask: Ask, role: str) -> bool:
    known_then = ask.as_of is None or turn.at <= ask.as_of
    own = ask.speaker is None or turn.speaker in (None, ask.speaker)
    return turn.role == role and own and known_then
