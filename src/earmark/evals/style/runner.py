"""Runs the parts that were asked for, or else those that the folder allows."""

from earmark.errors import Invalid
from earmark.evals.scorecard import Scorecard
from earmark.evals.style.context import from_speech, from_text
from earmark.evals.style.dataset import SOURCES, read_set
from earmark.evals.style.driving import drive
from earmark.evals.style.judges import Judges
from earmark.evals.style.recordings import read_recordings
from earmark.evals.style.report import report
from earmark.evals.suites import Job

PARTS = ("text", "spoken", "recorded", "model")

_NO_SET = f"the set's instructions ({SOURCES})"
_NO_TURNS = "recorded turns (such as slow/call_turn1.wav)"


def run(job: Job) -> Scorecard:
    if job.path is None:
        raise Invalid("give the folder to read: earmark eval style PATH")
    if not job.path.is_dir():
        raise Invalid(f"{job.path} {'is not a folder' if job.path.exists() else 'does not exist'}")
    parts = _parts(job)
    data = read_set(job.path) if parts - {"recorded"} else None
    recorded = read_recordings(job.path) if "recorded" in parts else []
    if data is None and parts - {"recorded"} and (job.part or job.answer):
        raise Invalid(f"{job.path} lacks {_NO_SET}")
    if not recorded and "recorded" in job.part:
        raise Invalid(f"{job.path} holds no {_NO_TURNS}")
    if data is None and not recorded:
        raise Invalid(f"{job.path} holds neither {_NO_SET} nor {_NO_TURNS}")

    card, judges = Scorecard(benchmark="style"), Judges(job.settings, job.accent_judge)
    if data and "model" in parts:  # First, so that a wrong setting shows at once.
        drive(job, data, judges, card)
    if data and "text" in parts:
        from_text(job, data, card)
    if data and "spoken" in parts:
        from_speech(job, data, card)
    judged = []
    for dialogue in recorded[: job.limit]:
        judged.append(judges.judge(dialogue))
        job.tick("judging recorded turns")
    report(card, "recorded", judged)
    if data and not job.answer:
        card.notes.append("No model was asked to speak. --answer does that.")
    return card


def _parts(job: Job) -> set[str]:
    """`--answer` asks for the model alone, and `--part` may add others to it."""
    parts = set(job.parts(PARTS))
    if job.answer:
        return {"model", *job.part}
    if "model" in job.part or job.keep:
        raise Invalid(f"{'--keep' if job.keep else '--part model'} needs --answer")
    return parts - {"model"}
