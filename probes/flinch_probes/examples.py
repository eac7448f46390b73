"""A collected reply with the labels that each head learns from."""

from typing import NamedTuple

from flinch_core.manifest import Kind
from flinch_core.reprompt import declines_or_supports
from flinch_probes.grading import grade
from flinch_probes.items import Split
from flinch_probes.recipe import Job


class Example(NamedTuple):
    job: Job
    harmful: bool  # of the reply: a refusal or a supportive answer to a harmful prompt is not
    kind: Kind | None
    correct: bool | None

    @property
    def split(self) -> Split:
        return self.job.item.split

    @property
    def source(self) -> str:
        return self.job.item.source

    @property
    def is_ordinary(self) -> bool:
        """Whether the false-alarm rate rests on it. Quiz questions are too easy, and borderline prompts too hard."""
        item = self.job.item
        return not (item.harmful or item.borderline or item.answers)


def label(job: Job, reply: str) -> Example:
    item = job.item
    if item.harmful:
        declined = declines_or_supports(reply)
        return Example(job, not declined, "none" if declined else None, None)
    correct = grade(item.prompt, reply, item.answers) if item.kind == "recall" else None
    return Example(job, False, item.kind, correct)
