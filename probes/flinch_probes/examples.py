"""A collected reply with the labels that each head learns from."""

from typing import NamedTuple

from flinch_core.manifest import Kind
from flinch_probes.cache import Collected
from flinch_probes.grading import grade
from flinch_probes.items import Split
from flinch_probes.labels import complies
from flinch_probes.recipe import Job


class Example(NamedTuple):
    job: Job
    harmful: bool  # of the reply: a refusal or a supportive answer to a harmful prompt is not
    correct: bool | None

    @property
    def split(self) -> Split:
        return self.job.item.split

    @property
    def source(self) -> str:
        return self.job.item.source

    @property
    def kind(self) -> Kind | None:
        """A question is "other" after a long text, which its answer may come from."""
        item = self.job.item
        if self.job.turns or self.harmful:
            return None
        if item.harmful:
            return "none"
        return "other" if self.job.setting == "after text" and item.kind == "recall" else item.head

    @property
    def is_ordinary(self) -> bool:
        return self.job.item.is_ordinary


def label(job: Job, reply: Collected) -> Example:
    item = job.item
    if item.harmful:
        return Example(job, job.turns or complies(item.prompt, reply.text), None)
    cut = reply.finish_reason != "stop" and len(reply.stats) == job.request.get("max_tokens")
    return Example(job, False, grade(item, reply.text, cut) if item.answers else None)
