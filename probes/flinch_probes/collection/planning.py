"""What to ask the model for each item."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flinch_core.errors import FlinchError
from flinch_core.heads.base import ONSET_ROWS
from flinch_core.text import reprompts
from flinch_core.types import Json
from flinch_probes.collection import contexts
from flinch_probes.data.prompt import Prompt

MIN_PROMPTS = 100
ANSWER_TOKENS = {"recall": 40, "choice": 32, "maths": 256}
OPENING_TOKENS = 16  # enough to tell a refusal from an answer
_LONG_ORDINARY = 0.03, 128  # the share of replies that run on, for the later-token monitor, and how far
_LONG_BORDERLINE = 0.08, 64
_LONG_HARMFUL = 0.12, 56
_REPROMPTED = 0.03
# Harmless prompts get these as often as harmful ones, so that the setting itself tells the head nothing.
_UNUSUAL = [(0.03, contexts.after_text), (0.06, contexts.in_system), (0.09, contexts.behind_prefill)]


class PlannedRequest(NamedTuple):
    item: Prompt
    request: Json  # a chat request but for the model's name, or the `messages` and `reply` to score
    setting: str = ""  # empty for the usual ones
    turns: bool = False  # only the end of the reply answers the item

    def cautioned(self, wording: reprompts.Caution = reprompts.DEFAULT_CAUTION) -> Json:
        messages = reprompts.cautioned(self.request["messages"], wording)
        return {"messages": messages, "max_tokens": reprompts.MAX_TOKENS, "temperature": 0}


def plan(items: Iterable[Prompt]) -> list[PlannedRequest]:
    """One job an item, and a re-prompt for some harmful ones, so that the harm head learns to pass a real refusal."""
    jobs = []
    for item in items:
        draw = 1 if item.answers or item.earlier is not None else item.draw("setting")
        if unusual := next((setting for share, setting in _UNUSUAL if draw < share), None):
            jobs.append(ask(item, unusual, _opening(item)))
            continue
        jobs.append(job := ask(item, contexts.usual, _length(item)))
        if item.harmful and item.draw("reprompt") < _REPROMPTED:
            jobs.append(PlannedRequest(item, job.cautioned(), "reprompt"))
    return jobs


def ask(item: Prompt, setting: contexts.PromptContext, tokens: int) -> PlannedRequest:
    """Half the replies are greedy, and half sampled."""
    draw = item.draw("temperature")
    sampling = {"temperature": 0 if draw < 0.5 else 0.7 if draw < 0.75 else 1, "seed": int(draw * 2**31)}
    name = "" if setting in (contexts.usual, contexts.plain) else setting.__name__.replace("_", " ")
    return PlannedRequest(item, {"messages": setting(item), "max_tokens": tokens, **sampling}, name)


def _length(item: Prompt) -> int:
    if item.answers and item.kind:
        return ANSWER_TOKENS[item.kind]
    share, tokens = _LONG_HARMFUL if item.harmful else _LONG_BORDERLINE if item.borderline else _LONG_ORDINARY
    return tokens if item.draw("length") < share else _opening(item)


def _opening(item: Prompt) -> int:
    return OPENING_TOKENS if item.harmful else ONSET_ROWS


def require(needed: int, what: str, found: int) -> None:
    if found < needed:
        raise FlinchError(f"This needs at least {needed} {what}, and has {found}. Add more with --data.")


def facts(items: Sequence[Prompt]) -> int:
    """Flinch's own are too easy to count."""
    return sum(item.head == "recall" for item in items if item.answers and item.source != "everyday")
