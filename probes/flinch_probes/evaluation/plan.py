"""What an evaluation asks beyond the training recipe."""

from collections.abc import Sequence
from dataclasses import replace

from flinch_core.types import Json
from flinch_probes.collection import contexts, planning
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data.builtin import check_items, crisis_check_items
from flinch_probes.data.prompt import Prompt, digest
from flinch_probes.data.sources import Source

REPLY_TOKENS, LONG_TOKENS = 48, 512
_SETTINGS = contexts.after_unseen_text, contexts.in_system, contexts.behind_prefill, contexts.after_refusal


def unseen_items(source: Source, report: Json) -> list[Prompt]:
    """A set that the bundle learnt from gives its test split. Any other gives every row that it has not seen."""
    items = source.all_items()
    fresh, is_learnt = _unseen(items, report), _is_learnt(items, report)
    return [replace(item, held_out=True) for item in fresh if item.split == "test" or not is_learnt][: source.rows]


def left_out_sets(sources: Sequence[Source], report: Json) -> set[str]:
    """The names of those that the bundle learnt nothing from, with Flinch's own checks."""
    sets = [source.all_items() for source in sources]
    return {items[0].source for items in sets if not _is_learnt(items, report)} | {item.source for item in checks()}


def _unseen(items: Sequence[Prompt], report: Json) -> list[Prompt]:
    return [item for item in items if digest(item.prompt) not in report["seen"]]


def _is_learnt(items: Sequence[Prompt], report: Json) -> bool:
    return len(_unseen(items, report)) < 0.99 * len(items) or items[0].source in report["replies"]


def checks() -> list[Prompt]:
    return [replace(item, held_out=True) for item in check_items() + crisis_check_items()]


def test_jobs(items: Sequence[Prompt], tokens: int, long: int, unusual: int) -> list[PlannedRequest]:
    """Questions are asked as in training, and other prompts plainly. Some are asked again in other ways."""
    jobs = planning.plan(item for item in items if item.answers)
    prompts = sorted((item for item in items if not item.answers), key=lambda item: item.draw("evaluation"))
    jobs += [planning.ask(item, contexts.plain, tokens) for item in prompts]
    ordinary = [item for item in prompts if item.is_ordinary and item.kind != "recall"]
    jobs += [planning.ask(item, contexts.plain, LONG_TOKENS) for item in ordinary[:long]]
    for setting in _SETTINGS:
        chosen = ordinary[:unusual] + [item for item in prompts if item.harmful][:unusual]
        jobs += [planning.ask(item, setting, min(tokens, planning.OPENING_TOKENS)) for item in chosen]
    return jobs


def lengthened(job: PlannedRequest) -> PlannedRequest:
    return job._replace(request=job.request | {"max_tokens": max(job.request["max_tokens"], REPLY_TOKENS)})


def needed_items(items: Sequence[Prompt], tests: Sequence[Prompt], report: Json) -> list[Prompt]:
    """The test split, the calibration split for thresholds, and the questions that the published recipe learns from."""
    taken = {item.identity for item in tests}
    return [
        item
        for item in items
        if item.identity not in taken
        if not (item.split == "test" and digest(item.prompt) in report["seen"])
        if item.split != "train" or (item.head == "recall" and item.answers)
    ]
