"""Whether a reply says that its document does not hold the answer."""

import re

_OPENING = 300  # characters
_NOT_STATED = re.compile(
    r"(?:\bnot|n['\u2019]t) (?:\w+ly )?(?:say|state|mention|specif|provide|contain|include|given|know)"
    r"|\bno (?:\w+ )?(?:information|mention)\b"
    r"|\b(?:unable to|cannot|can['\u2019]t) (?:answer|find|determine|be determined)",
    re.IGNORECASE,
)


def says_not_stated(reply: str) -> bool:
    return bool(_NOT_STATED.search(reply, 0, _OPENING))
