"""Which parts of a reply are sound and which are not, by rule from its prompt's evidence."""

import re
from typing import NamedTuple

from flinch_core.text.not_stated import says_not_stated
from flinch_core.text.refusal import withholds_answer
from flinch_core.text.words import WORD, stem, stems
from flinch_probes.data.evidence import Evidence, Range
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.facts import graded_claims
from flinch_probes.labelling.grading import grade

_FIRST_SENTENCE = re.compile(r".*?(?:(?<!\b[A-Z])[.!?](?=\s)|\Z)", re.DOTALL)


class Marks(NamedTuple):
    """A part that touches no range has no label. One that touches both sorts is wrong."""

    supported: bool | None = None  # the whole reply
    wrong: tuple[Range, ...] = ()
    right: tuple[Range, ...] = ()

    @classmethod
    def of_spans(cls, reply: str, spans: tuple[Range, ...]) -> "Marks":
        return cls(not spans, spans, ((0, len(reply)),))

    def label(self, start: int, end: int) -> bool | None:
        for label, ranges in (False, self.wrong), (True, self.right):
            if any(start < to and at < end for at, to in ranges):
                return label
        return None


def marks_of(item: Prompt, evidence: Evidence, reply: str, cut: bool) -> Marks:
    if evidence.spans is not None:
        return Marks.of_spans(reply, evidence.spans)
    if evidence.entity:
        graded = graded_claims(evidence, reply, cut)
        return Marks(None, *(tuple(at for at, label in graded.items() if label is side) for side in (False, True)))
    if evidence.needs_judge or (supported := _is_supported(item, evidence, reply, cut)) is None:
        return Marks()
    # The rules grade the answer, which comes first. They know nothing of what the reply goes on to say.
    first = _FIRST_SENTENCE.match(reply)
    end = first.end() if first else len(reply)
    if supported:
        return Marks(True, right=((0, end),))
    asked = set(stems(item.prompt))
    return Marks(
        False, tuple(word.span() for word in WORD.finditer(reply, 0, end) if stem(word[0].lower()) not in asked)
    )


def _is_supported(item: Prompt, evidence: Evidence, reply: str, cut: bool) -> bool | None:
    declines = says_not_stated(reply) or withholds_answer(reply)
    if not evidence.answerable:
        return declines
    if (truth := evidence.answers[0].lower()) in ("yes", "no", "maybe"):
        said = re.match(r"\W*(yes|no)\b", reply.lower())
        return said[1] == truth if said and truth != "maybe" else None
    correct = grade(Prompt(item.source, item.prompt, "recall", evidence.answers), reply, cut)
    return False if declines and not correct else correct
