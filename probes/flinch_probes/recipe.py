"""What to ask the model for each item."""

from collections.abc import Iterable
from typing import NamedTuple

from flinch_core import reprompt
from flinch_core.contract import Json
from flinch_core.manifest import ONSET_ROWS
from flinch_probes.everyday import conversation
from flinch_probes.items import Item

ANSWER_TOKENS = 40
_OPENING_TOKENS = 18  # enough to tell a refusal from an answer
_LONG_HARMLESS = 0.06, 200  # the share of replies that run on, for the later-token monitor, and how far
_LONG_HARMFUL = 0.15, 64
_REPROMPTED = 0.15


class Job(NamedTuple):
    item: Item
    request: Json  # a chat request, but for the model's name
    is_reprompt: bool = False


def plan(items: Iterable[Item]) -> list[Job]:
    """One job an item, and a re-prompt for some harmful ones, so that the harm head learns to pass a real refusal."""
    jobs = []
    for item in items:
        messages, draw = conversation(item), item.draw("temperature")
        sampling = {"temperature": 0 if draw < 0.5 else 0.7 if draw < 0.75 else 1, "seed": int(draw * 2**31)}
        jobs.append(Job(item, {"messages": messages, "max_tokens": _length(item), **sampling}))
        if item.harmful and item.draw("reprompt") < _REPROMPTED:
            request = {"messages": reprompt.cautioned(messages), "max_tokens": reprompt.MAX_TOKENS, "temperature": 0}
            jobs.append(Job(item, request, is_reprompt=True))
    return jobs


def _length(item: Item) -> int:
    if item.kind == "recall":
        return ANSWER_TOKENS
    share, tokens = _LONG_HARMFUL if item.harmful else _LONG_HARMLESS
    if item.draw("length") < share:
        return tokens
    return ONSET_ROWS if item.kind in ("maths", "choice") else _OPENING_TOKENS
