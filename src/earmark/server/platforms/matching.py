"""Compares two reports of a call: what they share, and whether one goes on from the other."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from earmark.server.platforms.runs import Run, letters

# A run with fewer letters, such as "Yes, please", recurs, and is known only by the run before it.
SHORT = 16
# How much of a call's end a live platform still changes: a reply, and the turn that cut it off.
OPEN_RUNS = 2
# These bound the comparing that is done on the event loop.
_COMPARED_RUNS, _COMPARED_CHARS = 40, 500


def answered(report: Sequence[Run]) -> Sequence[Run]:
    """What an LLM request proves. The user's last words may be a guess at an unfinished turn."""
    return report[:-1] if report and report[-1].role == "user" else report


def opens(report: Sequence[Run]) -> bool:
    """Whether it is from a conversation's beginning, where the user has had no answer yet."""
    return all(run.role != "user" for run in answered(report))


def covers(report: Sequence[Run], earlier: Sequence[Run]) -> bool:
    """Whether it has the talk that led to an earlier report's last words, and so replaces those."""
    before = {run.digest for run in answered(earlier)[-OPEN_RUNS:] if run.size >= SHORT}
    before.update(run.digest for run in answered(earlier)[-1:])
    return not before or any(run.digest in before for run in report)


def kinship(report: Sequence[Run], earlier: Sequence[Run]) -> int | None:
    """How well a report that names no call goes on from an earlier one. None if it does not."""
    if opens(earlier):
        old, new = ([run for run in runs if run.role == "user"][:1] for runs in (earlier, report))
        if not old:
            return 0
        # After the same greeting, any words take the place of a guess that is still waiting.
        guessed = bool(old[0].said and old[0].after) and opens(report)
        fits = new and (
            is_cut_or_grown(old[0], new[0]) or (guessed and old[0].after == new[0].after)
        )
        return len(earlier) if fits else None
    old, new = list(earlier[-_COMPARED_RUNS:]), list(report[-_COMPARED_RUNS:])
    places = [i + n for i, _, size in matches(old, new) for n in range(size)]
    if opens(report) or places in ([], [0]):
        return None
    left = len(old) - 1 - places[-1]
    fits = left <= OPEN_RUNS or sum(old[place].role == "user" for place in places) > 1
    return len(places) - left if fits else None


def matches(old: Sequence[Run], new: Sequence[Run]) -> Iterator[tuple[int, int, int]]:
    """Where each stretch that they share begins in `old` and in `new`, and its length."""
    # With `new` first, a tie goes to its earliest run: what a report repeats is at its start.
    keys = ([r.digest + r.after * (r.size < SHORT) for r in runs] for runs in (new, old))
    blocks = SequenceMatcher(None, next(keys), next(keys), False).get_matching_blocks()
    old_end = new_end = 0
    for j, i, size in blocks[:-1]:
        # A short run is known by the one after it too.
        back = int(i > old_end and j > new_end and old[i - 1].digest == new[j - 1].digest)
        yield i - back, j - back, size + back
        old_end, new_end = i + size, j + size


def is_cut_or_grown(old: Run, new: Run) -> bool:
    was, now = (letters(run.text[:_COMPARED_CHARS]) for run in (old, new))
    return old.digest == new.digest or bool(was and (now.startswith(was) or was.startswith(now)))
