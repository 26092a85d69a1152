"""Has a model pick an option from a context, so that no judge is needed."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from random import Random
from string import ascii_lowercase
from typing import TYPE_CHECKING

from earmark.evals import answering
from earmark.evals.generated.script import NEVER, NOW, Item
from earmark.evals.history import Question
from earmark.evals.scorecard import Row
from earmark.evals.suites import Job

if TYPE_CHECKING:
    from earmark.language.llm import LLM

UNREAD = "Replies that named no option"
_MOST_UNREAD = 20


@contextmanager
def reader(job: Job) -> Iterator["LLM | None"]:
    """The configured model, if answers were asked for."""
    if not job.answer:
        yield None
        return
    from earmark.language.llm import LLM

    with closing(LLM.from_settings(job.settings)) as llm:
        yield llm


def choose(llm: "LLM", item: Item, context: str) -> str | None:
    """None when the reply is empty, or names no option or several. The order is always the same."""
    from earmark.language.llm import Unanswered

    options = [*item.options, NEVER]
    Random(item.question).shuffle(options)
    lettered = dict(zip(ascii_lowercase, options, strict=False))
    listed = tuple(f"({letter}) {option}" for letter, option in lettered.items())
    question = Question("", item.question, item.category, NOW, options=listed)
    try:
        named = answering.letters(answering.read(llm, question, item.question, context))
    except Unanswered:
        return None
    return lettered.get(named.pop()) if len(named) == 1 else None


def doubts(rows: Iterable[Row]) -> list[str]:
    """The note for a reader that too often chose nothing, if it did."""
    if any(row.name == UNREAD and row.value > _MOST_UNREAD for row in rows):
        return [f"Over {_MOST_UNREAD}% of the reader's replies named no option: distrust its rows."]
    return []
