"""What an evaluation writes: a row per question, and their summary."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, JsonValue

from earmark.evals.metrics import Estimate, Spread, auroc, estimate, spread
from earmark.evals.plan import PAUSE_MS, WINDOW_MS, Plan, Variant
from earmark.evals.rubrics import RUBRICS


class Row(BaseModel):
    """One question put to one variant."""

    history: str
    question: str
    category: str
    asked: str
    answerable: bool
    gold: list[str]
    found: list[str]
    scores: dict[str, float]
    tokens: int
    confidence: float
    ms: float
    timings_ms: dict[str, float]
    answer: str | None = None
    reply: str | None = None


class Summary(BaseModel):
    """Scores run from 0 to 1, and each covers the questions that have labels for it."""

    questions: int
    headline: str | None
    scores: dict[str, Estimate]
    categories: dict[str, dict[str, Estimate]]
    tokens: Spread
    latency_ms: Spread
    """Of a recall. On the stream: from the pause mark to the first push."""
    late_pushes: int | None
    """How many first pushes missed the window. None when not streamed."""
    stages_ms: dict[str, Spread]
    confidence_auroc: float | None

    @property
    def score(self) -> Estimate | None:
        return self.scores[self.headline] if self.headline else None


class Run(BaseModel):
    variant: Variant
    weights: str | None
    """Always "held-out" for Earmark: each history was ranked with weights not fitted on it."""
    summary: Summary
    rows: list[Row]


class Results(BaseModel):
    plan: Plan
    finished: datetime
    versions: dict[str, str]
    machine: str
    settings: dict[str, JsonValue]
    runs: list[Run]

    def below(self, floor: float) -> list[str]:
        """A sentence on each run whose headline score, in percent, does not reach `floor`."""
        faults = []
        for run in self.runs:
            name, score = f"{run.variant.name}, k={run.variant.k}", run.summary.score
            if score is None:
                faults.append(f"{name}: no score to hold against the floor")
            elif not 100 * score.mean >= floor:
                figure = f"{run.summary.headline} {100 * score.mean:.2f}"
                faults.append(f"{name}: {figure} is below the floor of {floor:g}")
        return faults


def summarise(plan: Plan, variant: Variant, rows: list[Row]) -> Run:
    categories: dict[str, list[Row]] = defaultdict(list)
    stages: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        categories[row.category].append(row)
        for stage, ms in row.timings_ms.items():
            stages[stage].append(ms)
    scores = _estimates(rows)
    ours = variant.system == "earmark"
    late = sum(PAUSE_MS + row.ms > WINDOW_MS for row in rows)
    summary = Summary(
        questions=len(rows),
        headline=next((name for name in RUBRICS[plan.benchmark].leads if name in scores), None),
        scores=scores,
        categories={name: _estimates(categories[name]) for name in sorted(categories)},
        tokens=spread([row.tokens for row in rows]),
        latency_ms=spread([row.ms for row in rows]),
        late_pushes=late if ours and plan.stream else None,
        stages_ms={stage: spread(times) for stage, times in stages.items()},
        confidence_auroc=auroc(
            [row.confidence for row in rows if row.answerable],
            [row.confidence for row in rows if not row.answerable],
        ),
    )
    return Run(variant=variant, weights="held-out" if ours else None, summary=summary, rows=rows)


def _estimates(rows: Sequence[Row]) -> dict[str, Estimate]:
    estimates = {}
    for name in dict.fromkeys(name for row in rows for name in row.scores):
        scored = [row for row in rows if name in row.scores]
        estimates[name] = estimate([r.scores[name] for r in scored], [r.history for r in scored])
    return estimates
