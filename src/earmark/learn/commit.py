"""Commits turns: one transaction stores them, logs the change and queues the learning."""

import json
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from earmark.language.clock import localised
from earmark.language.embedder import Embedder, Vectors
from earmark.language.recent import style_of, vector_of
from earmark.language.style import StyleReader
from earmark.language.tokens import TokenCounter
from earmark.models import Turn
from earmark.records import Owner, Receipt, StoredTurn, Voice
from earmark.store import sessions, tombstones
from earmark.store import turns as stored_turns
from earmark.store import voices as stored_voices
from earmark.store.database import Database
from earmark.store.kinds import JobKind
from earmark.store.tombstones import Marks
from earmark.store.write import Write, Writer

Progress = Callable[[int, int], None]
"""Is told how many steps are done, and how many there are."""

# Few enough for a progress bar to move. Texts are taken by length, so little is spent on padding.
_EMBEDDED_AT_ONCE = 512

_Key = tuple[str, str]
"""A session's id and a turn's."""


class Outcome(NamedTuple):
    receipts: list[Receipt]
    new: int
    corrected: int


@dataclass(frozen=True, slots=True)
class _Sent:
    key: _Key
    turn: Turn
    marks: Marks

    def has_tombstone(self, marks: Marks, dead: set[str]) -> bool:
        return (marks.by_id if self.turn.turn_id else marks.by_words) in dead


class Committer:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        embedder: Embedder,
        counter: TokenCounter,
        styles: StyleReader,
        *,
        store_delivery: bool,
        give_way: Callable[[], None] = lambda: None,
    ) -> None:
        self._give_way = give_way
        self._database = database
        self._writer = writer
        self._embedder = embedder
        self._counter = counter
        self._styles = styles
        self._store_delivery = store_delivery

    def commit(
        self,
        owner: Owner,
        turns: Iterable[tuple[str, Turn]],
        zone: ZoneInfo,
        now: datetime,
        *,
        voices: Mapping[str, Voice] | None = None,
        ids: Mapping[_Key, str] | None = None,
        end: bool = False,
        restore: bool = False,
        progress: Progress | None = None,
    ) -> Outcome:
        """Store turns, each with its session's id, all or none.

        A resend that changes nothing writes nothing. `end` also ends the sessions that changed,
        and `restore` lifts the turns' tombstones. `voices` is by `turn_id`. A turn that has an
        item id in `ids` comes from the backend: it keeps that id, and corrects no stored turn.
        """
        sent = [_named(session_id, turn, zone, now) for session_id, turn in turns]
        vectors: dict[str, Vectors] = {}
        while True:
            # The models run outside the transaction, so that they hold up no other writer.
            with self._database.reading() as connection:
                before, dead = _look(connection, owner, sent)
            after = self._applied(sent, before, set() if restore else dead, zone, now, ids or {})
            changed = [turn for key, turn in after.items() if not _same(turn, before.get(key))]
            receipts = [Receipt(each.key[1], each.key in after) for each in sent]
            new = len(after) - len(before)
            if not changed:
                return Outcome(receipts, 0, 0)
            if len(changed) == 1 and not progress:
                vectors[changed[0].text] = vector_of(self._embedder, changed[0].text)
            embed_into(vectors, [turn.text for turn in changed], self._embedder, progress)
            ready = [self._described(turn) for turn in changed]
            self._give_way()
            with self._writer(owner) as write:
                if _look(write.connection, owner, sent) != (before, dead):
                    continue  # Another writer came between the look and the transaction.
                if restore:
                    tombstones.lift(write, dead)
                _store(write, ready, before, vectors)
                _store_voices(write, ready, voices or {})
                for session_id in {turn.session_id for turn in ready} if end else ():
                    sessions.end(write, session_id)
            return Outcome(receipts, new, len(changed) - new)

    def _applied(
        self,
        sent: Sequence[_Sent],
        before: dict[_Key, StoredTurn],
        dead: set[str],
        zone: ZoneInfo,
        now: datetime,
        ids: Mapping[_Key, str],
    ) -> dict[_Key, StoredTurn]:
        """The turns as they should be stored, less what a tombstone withholds."""
        after = dict(before)
        for each in sent:
            if each.key not in after and each.has_tombstone(each.marks, dead):
                continue
            if each.key in after and each.key in ids:
                continue
            turn = each.turn
            if not self._store_delivery or each.has_tombstone(each.marks.delivery, dead):
                turn = turn.model_copy(update={"delivery": None})
            stored = after.get(each.key) or _blank(ids.get(each.key) or new_id(), *each.key, now)
            after[each.key] = _updated(stored, turn, zone)
        return after

    def _described(self, turn: StoredTurn) -> StoredTurn:
        style = style_of(self._styles, turn.text) if turn.role == "user" else None
        return replace(turn, tokens=self._counter.count_quoted(turn.text), style=style)


def embed_into(
    vectors: dict[str, Vectors], texts: Iterable[str], embedder: Embedder, progress: Progress | None
) -> None:
    """Add the vector of each text that has none yet."""
    new = sorted(set(texts) - vectors.keys(), key=lambda text: (len(text), text))
    for start in range(0, len(new), _EMBEDDED_AT_ONCE):
        some = new[start : start + _EMBEDDED_AT_ONCE]
        vectors.update(zip(some, embedder.embed(some), strict=True))
        if progress:
            progress(start + len(some), len(new))


def new_id() -> str:
    return secrets.token_hex(10)


def _named(session_id: str, turn: Turn, zone: ZoneInfo, now: datetime) -> _Sent:
    key = session_id, turn.turn_id or new_id()
    return _Sent(key, turn, Marks.of(*key, localised(turn.at or now, zone), turn.text))


def _look(
    connection: Connection, owner: Owner, sent: Sequence[_Sent]
) -> tuple[dict[_Key, StoredTurn], set[str]]:
    """Those of the turns that are stored, and the tombstones that bear on them."""
    by_session: dict[str, list[str]] = defaultdict(list)
    for each in sent:
        by_session[each.key[0]].append(each.key[1])
    stored = {
        (session_id, turn_id): turn
        for session_id, turn_ids in by_session.items()
        for turn_id, turn in stored_turns.find(connection, owner, session_id, turn_ids).items()
    }
    digests = [digest for each in sent for digest in (*each.marks, *each.marks.delivery)]
    return stored, tombstones.among(connection, owner, digests)


def _store(
    write: Write,
    turns: Sequence[StoredTurn],
    before: dict[_Key, StoredTurn],
    vectors: dict[str, Vectors],
) -> None:
    unread: dict[str, list[int]] = defaultdict(list)
    for turn in turns:
        if turn.pk:
            reread = _as_read(turn) != _as_read(before[turn.session_id, turn.turn_id])
            stored_turns.correct(write, turn, vectors[turn.text], unlearn=reread)
            unread[turn.session_id] += [turn.pk] * reread
    for session_id, run in groupby((t for t in turns if not t.pk), lambda turn: turn.session_id):
        unread[session_id] += stored_turns.add(
            write, session_id, [(t, vectors[t.text]) for t in run]
        )
    for pks in unread.values():
        # A reply is read with the turn before it, which may have arrived only now.
        write.enqueue(JobKind.LEARN, [*pks, *stored_turns.following(write, pks)])


def _store_voices(write: Write, turns: Sequence[StoredTurn], voices: Mapping[str, Voice]) -> None:
    by_pk = {
        stored.pk: voices[turn.turn_id]
        for turn in turns
        if turn.delivery and turn.turn_id in voices
        for stored in stored_turns.find(
            write.connection, write.owner, turn.session_id, [turn.turn_id]
        ).values()
    }
    stored_voices.put(write, by_pk)


def _as_read(turn: StoredTurn) -> tuple[object, ...]:
    """All that an extractor sees of a turn."""
    return turn.text, turn.role, turn.speaker, turn.at.isoformat(), turn.delivery, turn.language


def _blank(item_id: str, session_id: str, turn_id: str, now: datetime) -> StoredTurn:
    return StoredTurn(0, item_id, session_id, turn_id, "user", None, "", now, tokens=0, stamp=0)


def _updated(stored: StoredTurn, sent: Turn, zone: ZoneInfo) -> StoredTurn:
    """The turn once `sent` is applied to it. A field that is not sent keeps its value."""
    if sent.revision < stored.revision:
        return stored
    given: dict[str, Any] = {name: getattr(sent, name) for name in sent.model_fields_set}
    at = localised(sent.at or stored.at, zone)
    given.update(turn_id=stored.turn_id, revision=sent.revision, at=at)
    updated = replace(stored, **given)
    return replace(updated, metadata=updated.metadata or None)


def _same(turn: StoredTurn, other: StoredTurn | None) -> bool:
    if other is None or turn != other:
        return False
    # Python takes two offsets of one instant for equal, and 1 for true.
    same_json = json.dumps(turn.metadata, sort_keys=True) == json.dumps(
        other.metadata, sort_keys=True
    )
    return same_json and turn.at.utcoffset() == other.at.utcoffset()
