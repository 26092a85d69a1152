"""The extractor and the judge that ask an LLM, and believe it only as far as the turns bear out."""

from earmark.learn.llm.extractor import LlmExtractor
from earmark.learn.llm.judge import LlmJudge

__all__ = ["LlmExtractor", "LlmJudge"]
