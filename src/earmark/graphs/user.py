"""Holds one user's history, claims and two graphs in memory, and applies changes to them."""

import threading
from typing import TypeVar

from earmark.graphs.history import History
from earmark.graphs.ledger import Ledger
from earmark.graphs.left import LeftGraph
from earmark.graphs.right import RightGraph
from earmark.language.embedder import Vectors
from earmark.store.changes import Delta
from earmark.store.codec import TURN_FIELDS

_Row = TypeVar("_Row")

# What each part holds besides its vector and its packed row, from tracemalloc on LoCoMo's turns.
_BYTES = {"user": 20_000, "turn": 270, "term": 150, "claim": 250, "entity": 400, "mention": 10}


class UserGraphs:
    """A cache of one user's rows in the store. Hold `lock` to read it or to change it."""

    def __init__(self, dimensions: int) -> None:
        self.lock = threading.RLock()
        self.version = 0
        self.forgotten = 0
        """The version by which a turn last went, or 0 if none has since these were loaded."""
        self.broken = False
        """Set when a delta could be applied only in part."""
        self.history = History(dimensions)
        self.ledger = Ledger(self.history, dimensions)
        self.left = LeftGraph(self.history, dimensions)
        self.right = RightGraph(self.history, self.ledger)
        self._dimensions = dimensions

    @property
    def bytes(self) -> int:
        """An estimate of the memory held."""
        rows = self.history.size + len(self.ledger.vectors) + len(self.left.vectors)
        return (
            _BYTES["user"]
            + rows * self._dimensions * 9 // 8
            + self.history.nbytes
            + self.ledger.nbytes
            + _BYTES["term"] * len(self.history.terms)
            + _BYTES["turn"] * len(self.history)
            + _BYTES["claim"] * len(self.ledger)
            + _BYTES["entity"] * len(self.left)
            + _BYTES["mention"] * self.left.mention_count
        )

    def apply(self, delta: Delta) -> None:
        """Bring every turn in the delta, and all that was drawn from it, up to date."""
        self._retract(delta)
        new = [i for i, turn in enumerate(delta.turns) if self.history.row_of(turn[0]) is None]
        self.history.add(*_some(delta.turns, delta.turn_vectors, new))
        self.left.add(delta.entities, delta.entity_vectors, delta.mentions)
        new = [i for i, claim in enumerate(delta.claims) if claim[0] not in self.ledger]
        claims, vectors = _some(delta.claims, delta.claim_vectors, new)
        self.ledger.add(claims, delta.further_sources, vectors)
        self.ledger.relate(delta.relations)
        self.version = delta.version

    def shed(self, beyond: int = 0) -> None:
        """Turns and claims are kept packed, and decoded on use. Drop the decoded ones."""
        self.history.shed(beyond)
        self.ledger.shed(beyond)

    def row_of(self, turn_pk: int) -> int:
        """The row of a turn that is known to be here, such as the source of a claim."""
        row = self.history.row_of(turn_pk)
        assert row is not None
        return row

    def _retract(self, delta: Delta) -> None:
        if not delta.changed:
            return
        stamps = {turn[0]: turn[TURN_FIELDS["stamp"]] for turn in delta.turns}
        kept_claims = {claim[0] for claim in delta.claims}
        for turn_pk in delta.changed:
            self.ledger.dropped.pop(turn_pk, None)
            if (row := self.history.row_of(turn_pk)) is None:
                continue
            if turn_pk not in stamps:
                self.forgotten = delta.version
            rewritten = stamps.get(turn_pk) != self.history.column("stamp")[row]
            for entry in self.ledger.of_turn(turn_pk):
                if rewritten or entry.stored.pk not in kept_claims:
                    self.ledger.remove(entry)
            self.left.remove_mentions(row)
            if rewritten:
                self.history.remove(row)


def _some(rows: list[_Row], vectors: Vectors, places: list[int]) -> tuple[list[_Row], Vectors]:
    if len(places) == len(rows):
        return rows, vectors
    return [rows[place] for place in places], vectors[places]
