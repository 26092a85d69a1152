"""A turn machine on a virtual clock, with jobs that take as long as a test says."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from earmark.events import Committed, Error, Memories, StreamOptions, read_client_event
from earmark.recall.pipeline import MatchResult
from earmark.recall.recaller import Draft
from earmark.shapes.models import Item, Recall
from earmark.stream.actions import Dismiss, EndSession, Job, Match, Prepare, Refine, Store, Withhold
from earmark.stream.tracker import TurnTracker


def stand_in(kind, **fields):
    """One of the engine's results, with only the fields that the machine may read."""
    value = object.__new__(kind)
    for name, field in fields.items():
        object.__setattr__(value, name, field)
    return value


def draft_of(text, context="draft"):
    item = Item(id=context, kind="turn", text="", at=datetime(2026, 1, 1, tzinfo=UTC), sources=[])
    recall = Recall(query=text or "", context=context, memories=[item] if text else [])
    return stand_in(Draft, recall=recall, searched=None, forgotten=0)


@dataclass
class Running:
    job: Job
    done_at: float
    version: int


class Call:
    """Times are in milliseconds."""

    def __init__(self, **options):
        self.tracker = TurnTracker(StreamOptions(user_id="dana", session_id="s1", **options))
        self.now = 0.0
        self.takes = {Match: 1, Prepare: 5, Refine: 150, Store: 10, EndSession: 1}
        self.takes |= {Withhold: 1, Dismiss: 1}
        self.fails = {}
        self.reranks = False
        self.version = 0
        self.drafts = {}
        self.running = []
        self.jobs = []
        self.sent = []
        self.stored = []

    def send(self, kind, turn_id=None, **fields):
        if turn_id:
            fields["turn_id"] = turn_id
        event = read_client_event(json.dumps({"type": kind, **fields}))
        assert not isinstance(event, Error), event
        self.perform(self.tracker.receive(event, self.now / 1000))

    def say(self, turn_id, text, **fields):
        self.send("transcript", turn_id, text=text, **fields)

    def speak(self, turn_id, text, **fields):
        """A whole utterance, up to the start of the silence."""
        self.send("speech_start", turn_id)
        self.say(turn_id, text, **fields)
        self.send("speech_stop", turn_id)

    def close(self):
        self.perform(self.tracker.close(self.now / 1000))

    def wait(self, ms=10_000):
        end = self.now + ms
        while True:
            first = min(self.running, key=lambda running: running.done_at, default=None)
            deadline = self.tracker.next_deadline
            tick_at = end + 1 if deadline is None else deadline * 1000
            if first and first.done_at <= min(tick_at, end):
                self.now = max(self.now, first.done_at)
                self.finish(first)
            elif tick_at <= end:
                self.now = max(self.now, tick_at)
                self.perform(self.tracker.tick(max(deadline, self.now / 1000)))
            else:
                self.now = end
                return

    def finish(self, running, error=None):
        self.running.remove(running)
        result = error or self.fails.get(type(running.job)) or self._result(running)
        self.perform(self.tracker.finish(running.job, result, self.now / 1000))

    def perform(self, actions):
        for action in actions:
            if isinstance(action, Job):
                self.jobs.append(action)
                done_at = self.now + self.takes[type(action)]
                if isinstance(action, Refine) and not self._reranks(action):
                    done_at = self.now
                self.running.append(Running(action, done_at, self.version))
            else:
                self.sent.append((round(self.now), action))

    def events(self, kind):
        return [event for _, event in self.sent if isinstance(event, kind)]

    def started(self, kind):
        return [job for job in self.jobs if isinstance(job, kind)]

    @property
    def pushes(self):
        memories = [(at, event) for at, event in self.sent if isinstance(event, Memories)]
        return [(at, event.query) for at, event in memories if event.request_id is None]

    @property
    def acks(self):
        return [(event.turn_id, event.stored) for event in self.events(Committed)]

    @property
    def texts(self):
        return [(turn.turn_id, turn.text) for turn in self.stored]

    def answer(self, request_id):
        """The one answer to a request, and when it came."""
        (found,) = [s for s in self.sent if getattr(s[1], "request_id", None) == request_id]
        return found

    def _reranks(self, job):
        return self.reranks and job.budget_ms >= self.takes[Refine]

    def _result(self, running):
        match job := running.job:
            case Match():
                return stand_in(MatchResult, entities=[])
            case Prepare(previous=previous):
                if previous and self.drafts[id(previous)][1] == running.version:
                    return previous
                return self._keep(draft_of(job.request.text), running.version)
            case Refine() if self._reranks(job):
                better = draft_of(job.draft.recall.query, "refined")
                return self._keep(better, self.drafts[id(job.draft)][1])
            case Store():
                self.stored.append(job.turn)
                self.version += 1
                return True
        return None

    def _keep(self, draft, version):
        self.drafts[id(draft)] = draft, version
        return draft
