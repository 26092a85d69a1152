"""Gives out the k places: one per statement, what holds before what held, and no echoes."""

import heapq
from collections import Counter
from dataclasses import dataclass

import numpy as np

from earmark.language.embedder import Vectors
from earmark.language.surface import Form
from earmark.language.terms import terms
from earmark.mind.items import claim_item, is_past, told_by, turn_item
from earmark.mind.ledger import Entry, Statement
from earmark.mind.mind import Mind
from earmark.models import Item
from earmark.recall.match import Hits
from earmark.recall.search import Ranking

# In logits. What a turn gives up for each place that its session already has.
SESSION_PENALTY = 0.0
_PAST_PENALTY = 1.0
_ECHO_PENALTY = 100.0
_ECHO_OVERLAP = 0.5
# A turn is no more than its claims when they hold this share of its characters.
_WHOLE_TURN = 0.6
_ONLY_ASKS, _SMALL_TALK = Form.ONLY_ASKS.value, Form.SMALL_TALK.value


@dataclass(frozen=True, slots=True)
class Found:
    """An item, with the token count of its text."""

    item: Item
    tokens: int


def select(mind: Mind, hits: Hits, vector: Vectors, ranking: Ranking, k: int) -> list[Found]:
    return _Places(mind, hits, vector).fill(ranking, k)


class _Places:
    def __init__(self, mind: Mind, hits: Hits, vector: Vectors) -> None:
        self._mind = mind
        self._hits = hits
        self._vector = vector
        self._as_of = hits.query.ask.as_of
        self._form = mind.history.column("form")
        self._found: list[Found] = []
        self._taken: set[object] = set()
        self._sessions: Counter[str] = Counter()
        self._wording = mind.history.column("wording")
        self._reply_to_echo: int | None = None

    def fill(self, ranking: Ranking, k: int) -> list[Found]:
        # Penalties only grow, so a turn whose penalty has not changed since it was queued is best.
        ranked = zip(ranking.scores.tolist(), ranking.rows.tolist(), strict=True)
        queue = [(-score, -row, score) for score, row in ranked]
        while queue and len(self._found) < k:
            queued, negated_row, score = heapq.heappop(queue)
            row = -negated_row
            told = told_by(self._mind, self._mind.history[row])
            if self._form.item(row) & _SMALL_TALK and not told and row not in self._hits.sounded:
                continue
            adjusted = score - self._penalty(row, told)
            if adjusted < -queued and queue and adjusted < -queue[0][0]:
                heapq.heappush(queue, (-adjusted, negated_row, score))
            else:
                self._take(row, told, adjusted)
        return self._found[:k]

    def _penalty(self, row: int, told: list[Entry]) -> float:
        history, ledger = self._mind.history, self._mind.ledger
        turn = history[row]
        penalty = SESSION_PENALTY * self._sessions[turn.session_id]
        if told and not self._hits.query.cues.past:
            penalty += _PAST_PENALTY * all(is_past(ledger.statement(e), self._as_of) for e in told)
        if self._is_echo(row):
            penalty += _ECHO_PENALTY
        elif turn.role == "assistant" and self._is_echo(history.column("before").item(row)):
            # One earlier reply may be the answer. More would crowd out what they were drawn from.
            self._reply_to_echo = self._reply_to_echo or row
            penalty += _ECHO_PENALTY / 2 * (row != self._reply_to_echo)
        return penalty

    def _is_echo(self, row: int) -> bool:
        """Whether a turn only asks what the query asks, or led up to it."""
        if not self._form.item(row) & _ONLY_ASKS or row in self._hits.sounded:
            return False
        turn, asked = self._mind.history[row], self._hits.query.own_terms
        if turn.session_id == self._hits.query.ask.session_id and turn.role == "user":
            return not told_by(self._mind, turn)  # The agent has this call's questions already.
        if not self._hits.terms.present.item(row) or told_by(self._mind, turn):
            return False
        said = set(terms(turn.text))
        return len(said & asked) >= _ECHO_OVERLAP * len(said | asked)

    def _take(self, row: int, told: list[Entry], score: float) -> None:
        mind, turn = self._mind, self._mind.history[row]
        statements = [mind.ledger.statement(entry) for entry in told]
        whole = sum(len(entry.claim.text) for entry in told) >= _WHOLE_TURN * len(turn.text)
        past = [is_past(statement, self._as_of) for statement in statements]
        wording = self._wording.item(row), tuple(past)
        if wording in self._taken or (whole and self._taken.issuperset(statements)):
            return
        self._taken.update((wording, *statements))
        self._sessions[turn.session_id] += 1
        # Where part of a turn still holds and part does not, the query decides which it is about.
        entries = [self._nearest(told)] if any(past) and not all(past) else told
        restated = whole and len(told) == 1 and len(statements[0].entries) > 1
        if (entries is not told or restated) and entries[0].claim.kind == "fact":
            item = claim_item(mind, entries[0], score=score, as_of=self._as_of)
            found = Found(item, entries[0].stored.tokens)
        else:
            item = turn_item(mind, turn, entries=entries, score=score, as_of=self._as_of)
            if restated:
                item.sources = claim_item(mind, told[0]).sources
            found = Found(item, turn.tokens)
        if item.status == "past" and self._hits.query.cues.past:
            self._found.append(found)
            self._take_successor(mind.ledger.statement(entries[0]), score)
        else:
            if item.status == "past":
                self._take_successor(mind.ledger.statement(entries[0]), score)
            self._found.append(found)

    def _take_successor(self, closed: Statement, score: float) -> None:
        """What replaced a statement answers the same query, though it may share no word with it."""
        mind = self._mind
        entry = mind.ledger.successor(closed) if self._as_of is None else closed.closed_by
        if entry is None or mind.ledger.statement(entry) in self._taken:
            return
        if self._hits.allowed[row := mind.row_of(entry.turn.pk)]:
            self._take(row, told_by(mind, entry.turn), score)

    def _nearest(self, entries: list[Entry]) -> Entry:
        rows = np.array([entry.row for entry in entries])
        return entries[int(self._mind.ledger.vectors.cosines(self._vector, rows).argmax())]
