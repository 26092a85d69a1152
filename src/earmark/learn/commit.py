"""Commits turns: one transaction stores them, logs the change and queues the learning."""

import secrets
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from earmark.language.clock import localised
from earmark.language.embedder import Embedder, Vectors
from earmark.language.style import StyleReader
from earmark.language.tokens import TokenCounter
from earmark.models import Turn
from earmark.records import Owner, Receipt, StoredTurn
from earmark.requests import TurnsRequest
from earmark.store import turns as stored_turns
from earmark.store.database import Database
from earmark.store.jobs import JobKind
from earmark.store.write import Writer


class _Raced(Exception):
    """Another writer changed a turn between the look at the store and the transaction."""


class Committer:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        embedder: Embedder,
        counter: TokenCounter,
        styles: StyleReader,
    ) -> None:
        self._database = database
        self._writer = writer
        self._embedder = embedder
        self._counter = counter
        self._styles = styles

    def commit(
        self, owner: Owner, request: TurnsRequest, zone: ZoneInfo, now: datetime
    ) -> list[Receipt]:
        """Store the turns, all or none. A resend that changes nothing writes nothing."""
        named = [(turn.turn_id or new_id(), turn) for turn in request.turns]
        if not named:
            return []
        vectors: dict[str, Vectors] = {}
        while True:
            # The models run outside the transaction, so that they hold up no other writer.
            with self._database.reading() as connection:
                before = stored_turns.find(connection, owner, request.session_id, dict(named))
            after = dict(before)
            for turn_id, turn in named:
                blank = _blank(request.session_id, turn_id, now)
                after[turn_id] = _updated(after.get(turn_id, blank), turn, zone)
            changed = [turn for key, turn in after.items() if not _same(turn, before.get(key))]
            if not changed:
                return [Receipt(turn_id, True) for turn_id, _ in named]
            texts = sorted({turn.text for turn in changed} - vectors.keys())
            vectors.update(zip(texts, self._embedder.embed(texts), strict=True))
            try:
                withheld = self._store(owner, request.session_id, before, changed, vectors)
            except _Raced:
                continue
            return [Receipt(turn_id, turn_id not in withheld) for turn_id, _ in named]

    def _store(
        self,
        owner: Owner,
        session_id: str,
        before: dict[str, StoredTurn],
        changed: list[StoredTurn],
        vectors: dict[str, Vectors],
    ) -> set[str]:
        """Write the changed turns, and return the ids of those that a tombstone withheld."""
        ready = [
            replace(
                turn,
                tokens=self._counter.count_quoted(turn.text),
                style=self._styles.read(turn.text) if turn.role == "user" else None,
            )
            for turn in changed
        ]
        turn_ids = [turn.turn_id for turn in ready]
        with self._writer(owner) as write:
            present = stored_turns.find(write.connection, owner, session_id, turn_ids)
            if any(present.get(turn_id) != before.get(turn_id) for turn_id in turn_ids):
                raise _Raced
            withheld = stored_turns.forgotten(write, session_id, turn_ids)
            new = []
            for turn in ready:
                if turn.turn_id in present:
                    stored_turns.correct(write, turn, vectors[turn.text])
                elif turn.turn_id not in withheld:
                    new.append((turn, vectors[turn.text]))
            write.enqueue(JobKind.LEARN, stored_turns.add(write, session_id, new))
        return withheld


def new_id() -> str:
    return secrets.token_hex(10)


def _blank(session_id: str, turn_id: str, now: datetime) -> StoredTurn:
    return StoredTurn(0, new_id(), session_id, turn_id, "user", None, "", now, tokens=0, stamp=0)


def _updated(stored: StoredTurn, sent: Turn, zone: ZoneInfo) -> StoredTurn:
    """The turn once `sent` is applied to it. A field that is not sent keeps its value."""
    if sent.revision < stored.revision:
        return stored
    return replace(
        stored,
        text=sent.text,
        revision=sent.revision,
        role=sent.role if "role" in sent.model_fields_set else stored.role,
        speaker=sent.speaker or stored.speaker,
        at=localised(sent.at or stored.at, zone),
        delivery=sent.delivery or stored.delivery,
        language=sent.language or stored.language,
        audio_ref=sent.audio_ref or stored.audio_ref,
        metadata=sent.metadata or stored.metadata,
    )


def _same(turn: StoredTurn, other: StoredTurn | None) -> bool:
    # Two times are equal whatever their offsets, but the offset decides the local date.
    return other is not None and turn == other and turn.at.utcoffset() == other.at.utcoffset()
