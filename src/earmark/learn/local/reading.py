"""Reads one turn in two steps, so that the clauses of many turns are embedded together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from earmark.language.terms import is_small_talk
from earmark.learn.extractor import Passage
from earmark.learn.local import grammar
from earmark.learn.local.answers import answer_to
from earmark.learn.local.clauses import Clause, Mood, clauses
from earmark.learn.local.feelings import Feeling, causes, claim_of_feeling, heard
from earmark.learn.local.judging import Verdict
from earmark.learn.local.mentions import find_mentions
from earmark.learn.local.predicates import content
from earmark.learn.local.statements import Statement, claim_of
from earmark.learn.local.subjects import Subject, subject_of
from earmark.learn.local.tagging import tagged
from earmark.learn.local.tokens import Tag
from earmark.records import Claim, Mention

# These bound the work on one turn. The turn itself stays searchable in full.
_MOST_CHARS, _MOST_CANDIDATES = 20_000, 48
_LONGEST_CLAIM = 400


@dataclass(frozen=True, slots=True)
class Candidate:
    """A clause that grammar lets through to the heads."""

    clause: Clause
    subject: Subject
    position: int
    """Among the turn's clauses."""


class TurnReader:
    """Holds one turn's grammar while the heads judge its `candidates`."""

    def __init__(self, passage: Passage) -> None:
        self._turn = turn = passage.turn
        self._text = turn.text[:_MOST_CHARS]
        tokens = tagged(self._text)
        self.mentions = () if is_small_talk(self._text) else find_mentions(self._text, tokens)
        self._clauses = [] if turn.role == "assistant" else list(clauses(self._text, tokens))
        self._answer = None
        self.sources: tuple[int, ...] = (turn.pk,)
        asked = passage.previous
        if asked and asked.role == "assistant" and turn.role == "user" and not turn.style:
            self._answer = answer_to(asked.text, self._text, tokens, self._clauses)
        if asked and self._answer:
            self.sources = (turn.pk, asked.pk)
            whole = clauses(self._answer.statement, tagged(self._answer.statement))
            self.candidates = list(islice(self._candidates(list(whole)), 1))
        else:
            self.candidates = list(islice(self._candidates(self._clauses), _MOST_CANDIDATES))

    def _candidates(self, parts: list[Clause]) -> Iterator[Candidate]:
        record = self._turn.role == "record"
        person = None
        for position, clause in enumerate(parts):
            subject = subject_of(clause, person, record=record)
            if subject and (record or self._may_claim(clause, subject)):
                yield Candidate(clause, subject, position)
            people = (m for m in causes(self._text, clause, self.mentions) if m.kind == "person")
            person = next((mention.key for mention in people), person)

    def _may_claim(self, clause: Clause, subject: Subject) -> bool:
        if self._turn.style and any(t.stem in grammar.SPEECH for t in clause.tokens):
            return False
        if clause.mood is Mood.FRAGMENT:
            return bool(grammar.ELLIPSIS_PHRASES.search(clause.text.lower()))
        if clause.mood is Mood.REQUEST:
            return bool(grammar.NAMING_PHRASES.search(clause.text.lower()))
        if clause.mood is not Mood.STATEMENT or is_small_talk(clause.text):
            return False
        dated = any(token.tag is Tag.TIME for token in clause.tokens)
        if subject.loose and not clause.involves_speaker and not dated:
            return False
        about_listener = any(t.word in grammar.SECOND_PERSON for t in clause.rest[:4])
        return not about_listener and bool(content(clause.tokens) or subject.part)

    def claims(self, verdicts: Sequence[Verdict]) -> list[Claim]:
        """Return the turn's claims, given one verdict per candidate."""
        stated: dict[int, Claim] = {}
        felt: list[tuple[int, Feeling]] = []
        for candidate, verdict in zip(self.candidates, verdicts, strict=True):
            label = self._label(candidate, verdict)
            if label == "feeling":
                if verdict.emotion and self._turn.role == "user" and not self._answer:
                    valence = grammar.VALENCE[verdict.emotion]
                    felt.append(
                        (candidate.position, Feeling(candidate.clause, verdict.emotion, valence))
                    )
            elif label != "none":
                today = self._turn.at.date()
                statement = Statement(
                    candidate.clause, candidate.subject, label, verdict.topic, today
                )
                if claim := claim_of(statement):
                    stated[candidate.position] = claim
        if self._answer:
            return [replace(claim, text=self._answer.text) for claim in stated.values()]
        return [*self._with_reasons(stated), *self._feelings(felt)]

    def _label(self, candidate: Candidate, verdict: Verdict) -> str:
        """The head's label, where the clause's grammar allows it."""
        clause, subject, label = candidate.clause, candidate.subject, verdict.label
        if self._turn.role == "record" or self._answer:
            vague = label in ("none", "feeling") and (subject.part or not self._answer)
            return "attribute" if vague else label
        if label in ("like", "dislike") and self._is_about_a_person(clause, verdict):
            return "feeling"
        if label == "feeling" and not clause.involves_speaker and not subject.owner:
            return "none"
        if label == "name" and (subject.owner or subject.loose):
            return "attribute"
        return label

    def _is_about_a_person(self, clause: Clause, verdict: Verdict) -> bool:
        """Whether a like or dislike is for someone in the speaker's life, and so not a taste."""
        found = causes(self._text, clause, self.mentions)
        if not clause.by_speaker or len(found) != 1 or found[0].kind != "person":
            return False
        social = (verdict.topic or "").startswith("relationships/")
        return found[0].name.startswith("my ") or (found[0].proper and social)

    def _with_reasons(self, stated: dict[int, Claim]) -> Iterator[Claim]:
        """Give each trait the rest of its sentence, up to the next claim: its reason or its scope."""
        taken = -1
        for position, claim in stated.items():
            if position <= taken:
                continue
            if claim.kind != "trait":
                yield claim
                continue
            first = last = position
            while first - 1 > taken and self._joins(first - 1, first) and first - 1 not in stated:
                first -= 1
            while self._joins(last, last + 1) and self._is_absorbed(stated, claim, last + 1):
                last += 1
                if last in stated:
                    claim = replace(claim, constraint=claim.constraint or stated[last].constraint)
            taken = last
            yield claim if first == last else replace(claim, text=self._span(first, last, claim))

    def _joins(self, left: int, right: int) -> bool:
        if left < 0 or right >= len(self._clauses):
            return False
        pair = self._clauses[left], self._clauses[right]
        linked = pair[1].span.link and pair[0].span.sentence == pair[1].span.sentence
        return bool(linked) and all(c.mood in (Mood.STATEMENT, Mood.UNREAL) for c in pair)

    def _is_absorbed(self, stated: dict[int, Claim], claim: Claim, position: int) -> bool:
        """A second trait stays apart, so that it can change alone, unless it explains the first."""
        if position not in stated:
            return True
        span = self._clauses[position].span
        explains = bool(span.link & grammar.CAUSAL) or span.shares_subject
        return stated[position].kind == "trait" and explains

    def _span(self, first: int, last: int, claim: Claim | None = None) -> str:
        start, end = self._clauses[first].tokens[0].start, self._clauses[last].tokens[-1].end
        return claim.text if claim and end - start > _LONGEST_CLAIM else self._text[start:end]

    def _feelings(self, felt: list[tuple[int, Feeling]]) -> list[Claim]:
        sound = heard(self._turn.delivery) if self._turn.role == "user" else None
        if sound and self._clauses and not is_small_talk(self._text):
            # The voice is believed over flat or contrary words, but words that agree are finer.
            agreeing = [pair for pair in felt if pair[1].valence * sound[1] > 0]
            position = felt[0][0] if felt else self._most_telling()
            felt = agreeing or [(position, Feeling(self._clauses[position], *sound))]
        by_cause: dict[str | None, Claim] = {}
        for position, feeling in felt:
            where, cause = self._cause(position, feeling)
            text = self._span(min(where, position), max(where, position))
            claim = claim_of_feeling(feeling, text[:_LONGEST_CLAIM], cause)
            by_cause.setdefault(claim.target, claim)
        return list(by_cause.values())

    def _most_telling(self) -> int:
        def rank(position: int) -> tuple[bool, bool]:
            found = causes(self._text, self._clauses[position], self.mentions)
            return any(mention.kind == "person" for mention in found), bool(found)

        return max(range(min(len(self._clauses), _MOST_CANDIDATES)), key=rank)

    def _cause(self, position: int, feeling: Feeling) -> tuple[int, Mention | None]:
        """The cause of a feeling, and the clause that names it: its own, or else a neighbour."""
        for where in (position, position - 1, position + 1):
            if 0 <= where < len(self._clauses):
                found = causes(self._text, self._clauses[where], self.mentions)
                if feeling.emotion == "lonely":
                    found = [mention for mention in found if mention.kind == "person"]
                if found:
                    return where, found[0]
        return position, None
