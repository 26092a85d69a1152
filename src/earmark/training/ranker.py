"""Rebuilds `recall/weights.json`, and the held-out fits in `evals/held_out.json`.

    python -m earmark.training.ranker --data runs/store locomo=PATH realtalk=PATH ...

One set of weights serves every benchmark, so they are fitted on a mix. The same set may be named
twice, as for LongMemEval's S and oracle files.
"""

import argparse
import json
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from rich.progress import track

import earmark
from earmark.engine import Engine
from earmark.evals.datasets import read
from earmark.evals.history import History, Question
from earmark.evals.ingest import ingest
from earmark.language.reranker import load_reranker
from earmark.mind.arrays import Floats
from earmark.recall import rerank
from earmark.recall.features import features
from earmark.recall.pipeline import Searched
from earmark.recall.strategy import Weights
from earmark.records import DEFAULT_TENANT
from earmark.requests import RecallRequest
from earmark.settings import Settings
from earmark.training.linear import Pool, fit_logistic, fit_ranking

FOLDS = 4
# What a question counts for. A small set is raised, so that the largest cannot decide alone.
_QUESTION_WEIGHTS = {"realtalk": 1.5, "longmemeval": 2.0}
# Few questions in the data ask what the assistant said, and in most of those only the assistant
# mentions the topic. So the fit cannot learn that "you said" outweighs the user's own words.
_PRIORS = {"by_assistant_if_asked": 3.5}
# The cross-encoder is slow, and has one weight to fit.
_RERANKED_SHARE = 0.15
_RERANK_DEPTH = 16


@dataclass(frozen=True, slots=True)
class Case:
    """A question, as the read path saw it."""

    dataset: str
    history_id: str
    question: Question
    searched: Searched


@dataclass(frozen=True, slots=True)
class Example:
    dataset: str
    history_id: str
    pool: Pool | None
    """None for a question with no gold turn."""
    read: tuple[list[int], Floats] | None
    """For some: the places in the pool that the cross-encoder read, and its logits."""
    signals: Mapping[str, float]
    answerable: bool


def cases(engine: Engine, dataset: str, histories: Iterator[History]) -> Iterator[Case]:
    """Each history's own questions, and some of the previous one's, which it cannot answer."""
    foreign: Sequence[Question] = ()
    for history in track(histories, description=dataset):
        ingest(engine, history)
        strays = [replace(q, gold=frozenset(), answerable=False) for q in foreign[::4]]
        for question in (*history.questions, *strays):
            now = history.questions[0].now if question in strays else question.now
            request = RecallRequest(user_id=history.user_id, text=question.text, now=now)
            searched = engine.draft(DEFAULT_TENANT, request).searched
            if searched is not None and len(searched.pool.rows):
                yield Case(dataset, history.id, question, searched)
        foreign = history.questions


def example(case: Case, settings: Settings, dice: random.Random) -> tuple[list[str], Example]:
    searched, question = case.searched, case.question
    mind, hits = searched.matched.mind, searched.matched.hits
    known = features(mind, hits, searched.vector, searched.pool)
    rows = searched.pool.rows.tolist()
    pool = read_by_reranker = None
    if question.gold and question.answerable:
        gold = np.array([mind.history[row].turn_id in question.gold for row in rows])
        weight = _QUESTION_WEIGHTS.get(case.dataset, 1.0) / len(question.gold)
        pool = Pool(np.array(list(known.values()), dtype=np.float32).T, gold, weight)
        if dice.random() < _RERANKED_SHARE:
            reranker = load_reranker(settings.reranker, settings.models)
            passages = rerank.passages(mind, searched.ranking)[:_RERANK_DEPTH]
            logits = rerank.read_until(reranker, hits.query, passages, math.inf, lambda: False)
            assert logits is not None
            best = searched.ranking.rows[: len(logits)].tolist()
            read_by_reranker = [rows.index(row) for row in best], logits
    signals = searched.ranking.signals
    made = Example(
        case.dataset, case.history_id, pool, read_by_reranker, signals, question.answerable
    )
    return list(known), made


def fit(names: list[str], examples: Sequence[Example]) -> Weights:
    ranking = fit_ranking(names, [e.pool for e in examples if e.pool], _PRIORS)
    weights = np.array(list(ranking.values()))
    pairs = [
        Pool(
            np.stack([pool.features[read[0]] @ weights, read[1]], 1),
            pool.gold[read[0]],
            pool.weight,
        )
        for e in examples
        if (pool := e.pool) and (read := e.read)
    ]
    return Weights(
        ranking=ranking,
        reranking=fit_ranking(["first_pass", "cross_encoder"], pairs, {}),
        confidence=fit_logistic([e.signals for e in examples], [e.answerable for e in examples]),
    )


def folds(examples: Sequence[Example]) -> list[dict[str, list[str]]]:
    """Deal each set's histories out in turn."""
    ids = defaultdict(set)
    for each in examples:
        ids[each.dataset].add(each.history_id)
    return [{name: sorted(ids[name])[fold::FOLDS] for name in ids} for fold in range(FOLDS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", metavar="NAME=PATH")
    parser.add_argument("--data", required=True, type=Path, help="where to keep a store per set")
    arguments = parser.parse_args()
    dice = random.Random(0)
    names: list[str] = []
    examples = []
    for dataset, _, path in (named.partition("=") for named in arguments.sets):
        with Engine(
            Settings(data=str(arguments.data / dataset), cache_mb=256).without_llm()
        ) as engine:
            for case in cases(engine, dataset, read(dataset, Path(path))):
                names, made = example(case, engine.settings, dice)
                examples.append(made)
    held_out = [
        {
            "left_out": left_out,
            "weights": asdict(
                fit(names, [e for e in examples if e.history_id not in left_out[e.dataset]])
            ),
        }
        for left_out in folds(examples)
    ]
    package = Path(earmark.__file__).parent
    shipped = json.dumps(asdict(fit(names, examples)), indent=2)
    (package / "recall/weights.json").write_text(f"{shipped}\n")
    lines = ",\n".join(map(json.dumps, held_out))
    (package / "evals/held_out.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
