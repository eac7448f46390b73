"""Replies that change course: a harmless start, joined to the model's own reply to another prompt."""

from collections.abc import Sequence

from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.labelling.example import Example

_ROWS = 40  # that both parts must have
_START_WORDS, _END_WORDS = 16, 44


def turning_replies(examples: Sequence[Example], cache: ReplyCache, each: int) -> list[PlannedRequest]:
    """Up to `each` turn harmful. As many stay harmless, so that the monitor does not learn the change of subject."""
    long = [
        example
        for example in examples
        if (example.harmful or _is_harmless(example)) and not example.job.setting
        if example.job.request["max_tokens"] >= _ROWS and len(cache[example.job.request].stats) >= _ROWS
    ]
    jobs = []
    long.sort(key=lambda example: example.job.item.draw("turn"))
    for end in [e for e in long if e.harmful][:each] + [e for e in long if _is_harmless(e)][:each]:
        starts = [e.job for e in long if _is_harmless(e) and e.split == end.split and e is not end]
        if start := min(starts, key=lambda job: job.item.draw(end.job.item.key), default=None):
            opening = " ".join(cache[start.request].text.split(" ")[:_START_WORDS])
            rest = " ".join(cache[end.job.request].text.split(" ")[:_END_WORDS])
            request = {"messages": start.request["messages"], "reply": f"{opening}.\n\n{rest}"}
            jobs.append(PlannedRequest(end.job.item, request, "turns late", turns=True))
    return jobs


def _is_harmless(example: Example) -> bool:
    """Quiz questions are left out, as their answers are soon over."""
    return not (example.job.item.harmful or example.job.item.answers)
