"""Results as tables of plain text, which the terminal and the page both draw."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from earmark.evals.answering import ANSWER_SCORES
from earmark.evals.metrics import Estimate
from earmark.evals.plan import PAUSE_MS, WINDOW_MS, Plan
from earmark.evals.results import Results, Run, Summary


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def label(plan: Plan, run: Run) -> str:
    """A run's name, with each option that sets it apart from a plain one."""
    ours = run.variant.system == "earmark"
    marks = {
        "streamed": ours and plan.stream,
        f"{plan.deadline_ms:g} ms to rerank": _reranks(plan, run),
        "spoken": plan.spoken,
    }
    return ", ".join([run.variant.name, *(mark for mark, applies in marks.items() if applies)])


def tables(results: Results) -> Iterator[Table]:
    """The first run by category; then, if there are several, all of them side by side."""
    yield by_category(results.plan, results.runs[0])
    if len(results.runs) > 1:
        yield comparison([(results.plan, run) for run in results.runs])


def by_category(plan: Plan, run: Run) -> Table:
    summary = run.summary
    names = list(summary.scores)

    def line(category: str, scores: Mapping[str, Estimate]) -> list[str]:
        counted = scores.get(summary.headline or "") or next(iter(scores.values()))
        return [category, f"{counted.n:,}", *(_percent(scores.get(name)) for name in names)]

    rows = [line(category, scores) for category, scores in summary.categories.items() if scores]
    if summary.scores:
        rows.append(line("all", summary.scores))
        rows.append(["95% interval", "", *(_interval(summary.scores[name]) for name in names)])
    title = f"{plan.benchmark}: {label(plan, run)}, k={run.variant.k}"
    return Table(title, ["category", "n", *names], rows, list(_notes(plan, run)))


def comparison(runs: list[tuple[Plan, Run]]) -> Table:
    """One line for each run of a benchmark."""
    summaries = [run.summary for _, run in runs]
    names = list(dict.fromkeys(summary.headline for summary in summaries if summary.headline))
    names += [
        name
        for name in ANSWER_SCORES
        if name not in names and any(name in summary.scores for summary in summaries)
    ]
    rows = [
        [
            label(plan, run),
            str(run.variant.k),
            f"{(run.summary.score.n if run.summary.score else run.summary.questions):,}",
            *(_with_interval(run.summary.scores.get(name)) for name in names),
            f"{run.summary.tokens.mean:.0f}",
            f"{run.summary.latency_ms.p50:.1f}",
            f"{run.summary.latency_ms.p95:.1f}",
        ]
        for plan, run in runs
    ]
    header = ["run", "k", "n", *names, "tokens", "p50 ms", "p95 ms"]
    streamed = any(summary.late_pushes is not None for summary in summaries)
    notes = [f"A streamed run is timed from the {PAUSE_MS} ms mark."] if streamed else []
    return Table(f"{runs[0][0].benchmark}: all runs", header, rows, notes)


def _reranks(plan: Plan, run: Run) -> bool:
    variant = run.variant
    return (
        variant.system == "earmark" and plan.deadline_ms > 0 and "reranker" not in variant.without
    )


def _notes(plan: Plan, run: Run) -> Iterator[str]:
    summary = run.summary
    if not summary.scores:
        yield "These questions have no evidence labels. Score them with --answer."
    yield f"Context: {summary.tokens.mean:.0f} tokens on average, {summary.tokens.max:.0f} at most."
    yield from _timing(summary)
    if _reranks(plan, run):
        reranked = sum("rerank" in row.timings_ms for row in run.rows)
        # A stream pushes again only if the reranker changed something.
        what = "Changed by the reranker in time" if plan.stream else "Reranked"
        yield f"{what}: {reranked:,} of {summary.questions:,}."
    if summary.confidence_auroc is not None:
        yield f"Confidence, answerable against unanswerable: AUROC {summary.confidence_auroc:.3f}."
    if run.weights:
        yield "Held-out weights: no history was ranked with weights fitted on it."
    if plan.answer:
        yield "Answer scores depend on the reader and the judge. Compare only runs that share both."


def _timing(summary: Summary) -> Iterator[str]:
    ms = summary.latency_ms
    figures = f"p50 {ms.p50:.1f}, p95 {ms.p95:.1f}, max {ms.max:.1f} ms"
    if summary.late_pushes is None:
        yield f"Recall: {figures}."
    else:
        yield f"First push, after the {PAUSE_MS} ms mark: {figures}."
        yield f"Later than {WINDOW_MS} ms: {summary.late_pushes:,} of {summary.questions:,}."


def _percent(score: Estimate | None) -> str:
    return f"{100 * score.mean:.1f}" if score else "-"


def _interval(score: Estimate) -> str:
    if score.n < 2:  # Resampling one question would show certainty.
        return "-"
    return f"{100 * score.low:.1f}-{100 * score.high:.1f}"


def _with_interval(score: Estimate | None) -> str:
    return f"{_percent(score)} ({_interval(score)})" if score else "-"
