"""One self-contained HTML page for any number of evaluations."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, TypeAlias

import jinja2

from earmark.evals.answering import ANSWER_SCORES
from earmark.evals.datasets.files import document, find
from earmark.evals.metrics import Estimate
from earmark.evals.plan import Plan
from earmark.evals.report.tables import by_category, comparison, label
from earmark.evals.results import Results, Run

_Runs: TypeAlias = list[tuple[Plan, Run]]


class Point(NamedTuple):
    tokens: float
    score: Estimate
    k: int


class Curve(NamedTuple):
    """One score against context tokens. Each series is a sweep over k."""

    score: str
    series: dict[str, list[Point]]
    ticks: list[float]


class Bar(NamedTuple):
    name: str
    stages: dict[str, float]


def load(paths: Iterable[Path]) -> list[Results]:
    """Read the results that `--out` wrote, from files or folders."""
    return [document(file, Results) for path in paths for file in find(path, "*.json")]


def render(evaluations: Sequence[Results]) -> str:
    benchmarks: dict[str, _Runs] = defaultdict(list)
    for results in evaluations:
        # LongMemEval's splits and PrefEval's forms are told apart only by their paths.
        source = ", ".join(path.name for path in results.plan.paths)
        name = results.plan.benchmark
        benchmarks[name if source in ("", name) else f"{name} ({source})"] += [
            (results.plan, run) for run in results.runs
        ]
    source = files("earmark.evals.report").joinpath("page.html").read_text(encoding="utf-8")
    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    sections = {name: _section(runs) for name, runs in benchmarks.items()}
    return jinja.from_string(source).render(sections=sections, evaluations=evaluations)


def _section(runs: _Runs) -> dict[str, object]:
    bars = list(_bars(runs))
    return {
        "comparison": comparison(runs),
        "curves": list(_curves(runs)),
        "bars": bars,
        "stages": list(dict.fromkeys(stage for bar in bars for stage in bar.stages)),
        "ms_ticks": _ticks(max(sum(bar.stages.values()) for bar in bars)),
        "details": [by_category(plan, run) for plan, run in runs],
    }


def _curves(runs: _Runs) -> Iterator[Curve]:
    headlines = (run.summary.headline for _, run in runs if run.summary.headline)
    for name in dict.fromkeys([*headlines, *ANSWER_SCORES]):
        scored = [(plan, run) for plan, run in runs if name in run.summary.scores]
        sizes = {run.summary.questions for _, run in scored}
        series: dict[str, list[Point]] = defaultdict(list)
        for plan, run in scored:
            # Runs on different samples are not points of one curve.
            size = f", {run.summary.questions:,} asked" if len(sizes) > 1 else ""
            point = Point(run.summary.tokens.mean, run.summary.scores[name], run.variant.k)
            series[label(plan, run) + size].append(point)
        if series:
            widest = max(run.summary.tokens.mean for _, run in scored)
            ordered = {key: sorted(points, key=lambda p: p.k) for key, points in series.items()}
            yield Curve(name, ordered, _ticks(widest))


def _bars(runs: _Runs) -> Iterator[Bar]:
    for plan, run in runs:
        means = {stage: ms.mean for stage, ms in run.summary.stages_ms.items()}
        yield Bar(f"{label(plan, run)}, k={run.variant.k}", means)


def _ticks(largest: float) -> list[float]:
    """Round numbers from zero to just past `largest`, in at most six steps."""
    largest = largest or 1
    unit = 10 ** math.floor(math.log10(largest / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if largest / (unit * factor) <= 6)
    return [index * step for index in range(math.ceil(largest / step) + 1)]
