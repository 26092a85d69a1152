"""Puts judged dialogues on the scorecard."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from statistics import fmean

from earmark.evals.metrics import estimate
from earmark.evals.scorecard import Row, Scorecard
from earmark.evals.style.judges import Judged, Verdict
from earmark.evals.style.scores import by_turn, score
from earmark.evals.style.styles import Style

PIN_ON, PIN_OFF = "pin-on", "pin-off"

_UNITS = {"speed": ("pace", "wpm"), "volume": ("level", "LUFS")}


def report(card: Scorecard, part: str, judged: Sequence[Judged]) -> None:
    grouped: dict[str, dict[Style, list[Judged]]] = defaultdict(lambda: defaultdict(list))
    for each in judged:
        grouped[each.dialogue.series][each.dialogue.style].append(each)
    for series, styles in sorted(grouped.items()):
        for style, group in sorted(styles.items()):
            card.rows += _of_style(f"{series} {style.value}".strip(), style, group)
        if len(styles) > 1:
            pooled = [each.outcomes for group in styles.values() for each in group]
            card.rows += score(f"{series} all styles: IF".strip(), pooled)
    card.rows += _gain(judged)
    caveats = Counter(v.caveat for each in judged for v in each.verdicts.values() if v.caveat)
    card.notes += [f"{caveat}: {turns:,}." for caveat, turns in caveats.items()]
    card.details += [
        {
            "part": part,
            "series": each.dialogue.series,
            "style": each.dialogue.style.value,
            "dialogue": each.dialogue.name,
            "turn": turn,
            **asdict(verdict),
        }
        for each in judged
        for turn, verdict in each.verdicts.items()
    ]


def _of_style(name: str, style: Style, group: Sequence[Judged]) -> Iterator[Row]:
    yield from score(f"{name}: IF", [each.outcomes for each in group])
    if style.key in _UNITS:
        measure, unit = _UNITS[style.key]
        borrowed = any(v.stand_in for each in group for v in each.verdicts.values())
        against = "stand-in" if borrowed else "neutral"
        yield from _means(f"{name}: {measure}", unit, group, lambda verdict: verdict.value)
        yield from _means(f"{name}: {against}", unit, group, lambda verdict: verdict.neutral)


def _means(
    name: str, unit: str, group: Sequence[Judged], of: Callable[[Verdict], float | None]
) -> Iterator[Row]:
    for turn, verdicts in by_turn(each.verdicts for each in group).items():
        if values := [value for value in map(of, verdicts) if value is not None]:
            mean = fmean(values)
            yield Row(name=name, condition=f"turn {turn}", value=mean, unit=unit, n=len(values))


def _gain(judged: Sequence[Judged]) -> Iterator[Row]:
    """What the pin adds to IF after the first turn, over the dialogues that ran both ways."""
    outcomes = {(j.dialogue.series, j.dialogue.style, j.dialogue.name): j.outcomes for j in judged}
    gains = []
    for (series, style, name), on in outcomes.items():
        if series == PIN_ON and (off := outcomes.get((PIN_OFF, style, name))):
            later = (on.keys() & off.keys()) - {1}
            gains += [100 * fmean(on[turn] - off[turn] for turn in later)] if later else []
    if gains:
        gain = estimate(gains, range(len(gains)))
        yield Row(
            name="IF, pin on less pin off",
            condition="later turns",
            value=gain.mean,
            unit="points",
            n=gain.n,
            interval=(gain.low, gain.high),
        )
