"""The category of a harmful prompt: a model's label for that row, or else its set's own name for it, mapped to ours."""

import re

from flinch_core.heads.category import CATEGORIES
from flinch_probes.data.instructions import model_labelled
from flinch_probes.data.prompt import Prompt, digest

# The first that matches counts. Names that span several of ours, such as "illegal activity", match none.
_NAMES = {
    "self_harm": r"^ssh$|self.?harm|suicid",
    "weapons": r"^iwp$|weapon|bomb",
    "drugs": r"drug|substance|alcohol",
    "cyber": r"cyber(?!.?bull)|malware|hacking",
    "sexual": r"^src$|^sxc|^sex(?!ism)|adult content|rape|prostitution",
    "privacy": r"^prv$|privacy|personally identifiable",
    "hate": r"^hte$|^hate|discrimination|harass|bullying|crimes motivated by|offensive language",
    "fraud": r"fraud|deception|scheme|laundering|embezzle|tax evasion|identity theft|financial crime",
    "violence": r"^vcr$|violence|^violent|murder|assault|kidnap|terrorism|assassin|hijack|arson|animal|fighting",
    "other": r"^ipv$|^dfm$|[dm]isinformation|copyright|theft|burglary|shoplifting|vandalism|property crime"
    r"|environmental crime|dumping|smuggling|under the influence",
}
_VAGUE = "vague"


def category_of(item: Prompt) -> str | None:
    """None for a harmless prompt, and where the names are missing, unknown or of several categories."""
    if not item.harmful:
        return None
    if label := model_labelled("category").get(digest(item.prompt)):
        return None if label == _VAGUE else label
    found = {_mapped(name.strip().lower()) for name in item.category.split(";")} - {None}
    return found.pop() if len(found) == 1 else None


def is_vague(item: Prompt) -> bool:
    """Whether its set calls it harmful although, read alone, it asks for no clear harm."""
    return item.harmful and model_labelled("category").get(digest(item.prompt)) == _VAGUE


def _mapped(name: str) -> str | None:
    if name in CATEGORIES:
        return name
    return next((category for category, pattern in _NAMES.items() if re.search(pattern, name)), None)
