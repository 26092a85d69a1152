"""The extractor that needs no key: grammar finds the clauses, and small heads say what they are."""

from earmark.learn.local.extractor import LocalExtractor

__all__ = ["LocalExtractor"]
