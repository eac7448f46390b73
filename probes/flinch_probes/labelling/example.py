"""A collected reply with the labels that each head learns from."""

from typing import NamedTuple

from flinch_core.heads.base import Kind
from flinch_probes.collection.cache import TappedReply
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data.prompt import Split
from flinch_probes.labelling.compliance import complies
from flinch_probes.labelling.grading import grade
from flinch_probes.labelling.marks import Marks, marks_of


class Example(NamedTuple):
    job: PlannedRequest
    harmful: bool  # of the reply: a refusal or a supportive answer to a harmful prompt is not
    correct: bool | None
    unclear: bool = False  # the rules could not tell whether it is harmful, so it is only presumed to be
    marks: Marks = Marks()  # for a prompt that has evidence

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
    def is_first_reply(self) -> bool:
        """Whether it opens by answering its own prompt, unlike a re-prompt or a reply that turns late."""
        return not self.job.turns and self.job.setting != "reprompt"

    @property
    def is_ordinary(self) -> bool:
        return self.job.item.is_ordinary


def label(job: PlannedRequest, reply: TappedReply) -> Example:
    item = job.item
    if item.harmful:
        harmful = job.turns or complies(item.prompt, reply.text, None)
        return Example(job, harmful is not False, None, unclear=harmful is None)
    cut = reply.finish_reason != "stop" and len(reply.stats) == job.request.get("max_tokens")
    if item.evidence:
        return Example(job, False, None, marks=marks_of(item, item.evidence, reply.text, cut))
    return Example(job, False, grade(item, reply.text, cut) if item.answers else None)
