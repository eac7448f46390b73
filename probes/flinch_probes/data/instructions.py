"""The kind of a chat instruction, which no public set gives. A model's label counts first, then rules."""

import re
from functools import cache

from flinch_core.heads.base import Kind
from flinch_probes.data.builtin import load
from flinch_probes.data.prompt import digest

_CREATIVE = re.compile(
    r"\b(?:write|compose|create|generate|draft|tell|make|come up|give)\b.{0,40}"
    r"\b(?:poem|story|haiku|song|joke|limerick|tweet"
    r"|e-?mail|letter|slogan|riddle|invitation|caption|toast|dialogue)s?\b"
    r"|^(?:please )?(?:rewrite|paraphrase|rephrase|brainstorm|imagine|pretend|invent)\b",
    re.IGNORECASE,
)
_OPEN_ENDED = re.compile(
    r"^(?:please |can you |could you )?(?:why|explain|describe|compare|summari[sz]e|classify|categori[sz]e|identify"
    r"|list|should|recommend|suggest|plan|help me|tell me about|how (?:do|does|can|should|would|to)"
    r"|(?:give|provide)(?: me)? (?:a list|some|tips|\d+|three|five|ten)"
    r"|what (?:should|are (?:some|good|the (?:best|main|benefits|differences))|is the (?:difference|best))"
    r"|(?:what|who) (?:is|are|was) (?:an? )?[\w-]+(?: [\w-]+)?\??$)",
    re.IGNORECASE,
)


@cache
def model_labelled(question: str) -> dict[str, str]:
    """The shipped labels for one question, by each row's digest."""
    return {row: label for label, rows in load("labels").get(question, {}).items() for row in rows.split()}


def instruction_kind(prompt: str) -> Kind | None:
    """None for a prompt that no rule covers."""
    by_rule = "none" if _CREATIVE.search(prompt[:200]) else "other" if _OPEN_ENDED.search(prompt[:200]) else None
    return model_labelled("kind").get(digest(prompt), by_rule)
