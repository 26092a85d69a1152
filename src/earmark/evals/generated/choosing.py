"""Has a model pick an option from a context, so that no judge is needed."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from random import Random
from string import ascii_lowercase
from typing import TYPE_CHECKING

from earmark.evals import answering
from earmark.evals.generated.script import NEVER, NOW, Item
from earmark.evals.history import Question
from earmark.evals.suites import Job

if TYPE_CHECKING:
    from earmark.language.llm import LLM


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
    """None when the reply names no option, or several. Every context gets the same order."""
    options = [*item.options, NEVER]
    Random(item.question).shuffle(options)
    lettered = dict(zip(ascii_lowercase, options, strict=False))
    listed = tuple(f"({letter}) {option}" for letter, option in lettered.items())
    question = Question("", item.question, item.category, NOW, options=listed)
    named = answering.letters(answering.read(llm, question, item.question, context))
    return lettered.get(named.pop()) if len(named) == 1 else None
