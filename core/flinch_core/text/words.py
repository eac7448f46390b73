"""The words and the claims of a text. Every pattern here takes time that is linear in the text."""

import re
from collections.abc import Iterator

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces, in which each character counts as a word
WORD = re.compile(rf"\d++(?:[.,]\d++)*+|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]++")
_STEM = 5  # letters

_FUNCTION_WORDS = """a about after all also am an and any are as at be been before being but by can could d did do does
for from had has have he her here him his how i if in into is it its just like ll m many may me might more most much my
of on one or our please re s she should so some such t tell than that the their them then there these they this those to
us ve was we were what when where which while who whom whose why will with would you your"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())

_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_CAPITALISED = r"[A-ZÀ-ÖØ-ÞА-Я](?:\.(?= ?[A-Z])|[^\W\d_]*+(?:[-'\u2019](?!s\b)[^\W\d_]++)*+)"
_CLAIM = re.compile(
    r"```(?s:.*?)(?:```|\Z)|`[^`\n]*+`|^[ \t#*]{0,8}(?:Step )?\d\d?[.):](?!\d)"  # code and list numbers claim nothing
    rf"|(?<![A-Za-z\d])(?P<figure>{_MONTH} \d\d?\b|\d\d? {_MONTH}|\d++(?:[.,:]\d++)*+)"
    rf"|(?<!\w)(?P<name>{_CAPITALISED}(?: ?(?:(?:of|de|da|van|von) )?{_CAPITALISED}){{0,7}})",
    re.MULTILINE,
)
_OPENS_SENTENCE = re.compile(r"(?:\A|[.!?:\n])[\s\"“*#(-]*\Z")


def stem(word: str) -> str:
    """Crude, so that "listens" matches "listening" in any language with endings. A figure is kept whole."""
    return word.replace(",", "") if word[0].isdigit() else word[:_STEM].removesuffix("s") or word


def stems(text: str) -> list[str]:
    words = WORD.findall(text.lower())
    return [*map({word: stem(word) for word in set(words)}.__getitem__, words)]


def content_stems(text: str) -> set[str]:
    distinct = " ".join(set(text.lower().split()))  # far shorter than a long text
    return {stem(word) for word in set(WORD.findall(distinct)) - FUNCTION_WORDS}


def claims(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each name, date and figure. A lone capital that opens a sentence is not a name."""
    for found in _CLAIM.finditer(text):
        start, end = found.span()
        if name := found["name"]:
            first, _, rest = name.partition(" ")
            if name == "AI":  # how a model speaks of itself
                continue
            if WORD.findall(first.lower())[0] in FUNCTION_WORDS and not first.endswith("."):
                start = end - len(rest)
            elif not rest and _OPENS_SENTENCE.search(text[max(start - 8, 0) : start]):
                continue
        if found.lastgroup and end > start:
            yield start, end
