"""Reads turns with grammar and small heads."""

from collections.abc import Sequence
from pathlib import Path

from earmark.language.embedder import Embedder
from earmark.learn.extractor import Finding, Passage, Reading, Said
from earmark.learn.local.mentions import find_mentions
from earmark.learn.local.tagging import tagged
from earmark.records import Relation


class LocalExtractor:
    """An `Extractor` for English that runs on the CPU, with no LLM. So far it finds entities."""

    def __init__(self, embedder: Embedder, models: Path | None = None) -> None:
        self._embedder = embedder

    def read(self, passages: Sequence[Passage]) -> list[Reading]:
        return [Reading(find_mentions(p.turn.text, tagged(p.turn.text))) for p in passages]

    def relate(self, new: Said, known: Sequence[Said]) -> list[Relation | None]:
        return [None] * len(known)

    def consolidate(self, feelings: Sequence[Said]) -> list[Finding]:
        return []
