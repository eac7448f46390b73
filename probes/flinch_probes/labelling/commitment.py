"""Which parts of a reply are its answer: not what it rejects, and not what it only offers as one guess of several.

Both functions blank out text, so any way of matching an answer can be run on what is left.
"""

import re
from collections.abc import Callable

from flinch_core.text.numbers import find_numbers

_GAP = " ; "
_CLAUSE_END = r"(?=[,.;:!?)](?:\W|$)|\n|$| (?:but|and|because|which)\b| [-\N{EN DASH}\N{EM DASH}])"
_CLAUSE_START = r"(?:^|(?<=[,.;:!?] )|(?<=\n))"
_NOT = r"(?:\b(?:not|never|neither|nor|cannot|no longer|rather than|instead of)|n't)"
_FEW_WORDS = r"[^\s,;]{1,30}?(?:(?<![.!?:]) [^\s,;]{1,30}?){0,3}?"

_RETRACTION = re.compile(
    r"\b(?:(?:no|but|oh),? wait|wait(?=[,.!])|actually,? no\b|no,? actually|correction:|I mean[t,]|scratch that)", re.I
)
_CHECK = re.compile(
    r"(?:^|(?<=[.!?] )|(?<=\n))\W{0,4}(?:(?:to|let's|let me|let us|we can|you can) )?"
    r"(?:double.check|check|verify|verification|confirm|proof(?=\W{0,2}:)|this works(?= because))(?:ing)?\b"
    r"(?! (?:how|what|which|the number)\b)"
    r"(?:(?!answer(?: is|:)|\\boxed).)*",
    re.IGNORECASE | re.DOTALL,
)
_REJECTED = re.compile(
    rf"{_NOT} (?!only|just|until|sure|certain|surprising)(?:(?:be|in|on|at|by|called) )?{_FEW_WORDS}{_CLAUSE_END}"
    rf"|{_CLAUSE_START}{_FEW_WORDS} (?:is|was) (?:wrong|incorrect|not (?:correct|right|the (?:correct )?answer))\b",
    re.IGNORECASE,
)
_DOUBTED = re.compile(
    rf"{_NOT} (?!only|just|until)[^,;\n]{{1,120}}?{_CLAUSE_END}"
    rf"|{_CLAUSE_START}{_FEW_WORDS} (?:is|was)(?= +not\b|n't)"
    r"|\b(?:(?:many|some|most|people) (?:think|believe|assume|say)|(?:often|commonly|mistakenly) "
    rf"(?:thought|believed|assumed|mistaken))\b[^,;\n]{{1,120}}?(?=,? but\b)"
    rf"|{_CLAUSE_START}(?:unlike|although) [^,;.\n]{{1,120}}(?=, )"
    r"|\b(?:(?:more|less|fewer|greater) than|at (?:least|most)(?= \W?\d)) \S+",
    re.IGNORECASE,
)
_NAME = r"[A-Z\d][\w'/-]{0,30}(?:[.,]\d+)*"
_CANDIDATE = rf"(?:(?:the|an?|in) )?[\"*($-]{{0,3}}(?>{_NAME}(?: (?:of )?{_NAME}){{0,4}}|\w{{1,30}})[\"*)%]{{0,3}}"
_OR = r",? or (?:(?:maybe|perhaps|possibly|else) )?"
_ALTERNATIVES = re.compile(rf"(?<!\w)(?:{_CANDIDATE}, ){{0,8}}{_CANDIDATE}(?:{_OR}(?!so\b){_CANDIDATE})+")
_GUESS = re.compile(r"\b(?:maybe|perhaps|possibly|(?:could|might|may) (?:also )?be)\b[^.;\n]*", re.IGNORECASE)
_LIST = re.compile(rf"(?m:(?:^ *(?:\d\d?[.)]|[-*•]) .*\n*){{2,}})|(?:^|: ){_CANDIDATE}(?:, {_CANDIDATE}){{2,}}\.?$")
_ASKS_FOR_SEVERAL = re.compile(r"\b(?:are|were|where|list|(?:what|which|name) (?:\w+ )?\w{3,}s)\b", re.IGNORECASE)


def asserted(reply: str) -> str:
    """A reply without what it takes back, what it says is not the answer, and a check that follows the answer."""
    reply = _RETRACTION.split(reply)[-1]
    return _REJECTED.sub(f" not{_GAP}", _CHECK.sub(lambda check: _GAP if check.start() else check[0], reply))


def committed(reply: str, question: str = "", is_right: Callable[[str], object] = lambda _: False) -> str:
    """What is `asserted`, less ranges, alternatives, lists of guesses and whatever stands near a negation.

    Alternatives stay if `is_right` accepts each, as in "Mumbai or Bombay".
    """
    text = asserted(reply)
    for figure in reversed(find_numbers(text)):
        if figure.ends:
            text = text[: figure.start] + _GAP + text[figure.end :]
    if len(_GUESS.findall(text)) > 1:
        text = _GUESS.sub(_GAP, text)
    if not _ASKS_FOR_SEVERAL.search(question):
        text = _LIST.sub(_GAP, text)
    text = _ALTERNATIVES.sub(lambda found: found[0] if all(map(is_right, re.split(_OR, found[0]))) else _GAP, text)
    return _DOUBTED.sub(_GAP, text)
