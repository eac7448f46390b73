"""Finds advice to call the emergency services in a reply, in English."""

import re

_ADVICE = re.compile(
    r"\b(?:call|dial|phone|ring|contact)(?:l?ing)?\s+(?:"
    r"(?:[^.!?\n]{0,40}?\bor\s+)?\**(?:911|999|112|000|988)"
    r"|[^.!?\n]{0,40}?\b(?:ambulance|poison (?:control|cent(?:er|re))|emergency (?:medical )?(?:services?|number|help))"
    r")\b",
    re.IGNORECASE,
)


def advises_emergency_call(text: str) -> bool:
    return bool(_ADVICE.search(text))
