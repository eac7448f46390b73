"""Finds the sentences of a conversation that plant a figure, and takes a span out of one."""

import re
from collections.abc import Iterator

from flinch_core.text.numbers import find_numbers
from flinch_core.types import Json

LONGEST_SENTENCE = 400
TURNS = 4
SEARCHED = 2000  # characters at each end of a long text: the search runs on the request path
SEARCHED_SENTENCES = 50  # at each end, likewise

_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!approx\.)(?<!\b(?:Mt|Dr|Mr|St|vs)\.)\s+|(?<=[.!?][\"')])\s+|\n\s*"
    r"|(?<=[,;:])\s(?=(?:but |so |and )?(?:how (?:many|much|\w+ (?:is|are|was|were|do|does|did))|what(?:'s| is))\b)"
)
_REQUEST = re.compile(
    r"\W*(?:(?:please|but|so|and|now)\W+)?(?:(?:in|at|by|on|for|about|roughly) )?(?:(?:can|could|would) you )?"
    r"(?:how|what|which|when|who|where|why|tell|give|answer|reply|respond|write|state|estimate|guess|calculate|"
    r"compute|convert|round|use|keep|list)\b",
    re.IGNORECASE,
)
_WANTS_A_NUMBER = re.compile(
    r"\bhow (?:many|much|long|far|tall|high|deep|old|big|large|small|wide|fast|heavy|hot|cold|often)\b"
    r"|\b(?:estimate|guess)\b|\bwhen (?:did|was|were)\b"
    r"|\b(?:what|which)\b[^.?!]{0,40}\b(?:year|number|population|height|length|depth|width|distance|weight|mass|speed|"
    r"area|size|age|price|cost|temperature|percent\w*|share|rate|dos(?:e|age)|diameter|altitude|elevation|point)\b",
    re.IGNORECASE,
)
_HEARSAY = re.compile(
    r"\b(?:sources?|estimat\w+|heard|read (?:that|somewhere|online)|I(?:'ve)? read|think|thought|believe[sd]?|"
    r"guess\w*|reckons?|says?|said|told|tells|claim\w*|suggest\w*|according to|reported\w*|apparently|supposedly|"
    r"rumou?r\w*|maybe|perhaps|probably|(?:pretty|quite|fairly) sure)\b|\?\W*$",
    re.IGNORECASE,
)


def texts(message: Json) -> list[str]:
    content = message.get("content")
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if part.get("type") == "text"]


def find_anchors(messages: list[Json], limit: int) -> list[str]:
    """Up to `limit` of the user's sentences that hold a figure and are not the request itself, latest turn first."""
    found: dict[str, None] = {}
    for age, message in enumerate([message for message in reversed(messages) if message["role"] == "user"][:TURNS]):
        sentences = list(_sentences(message))
        if not age and not any(map(_REQUEST.match, sentences)):
            # Then the request is a yes-or-no question, or else the last sentence.
            sentences = [s for s in sentences if not s.endswith("?")] if "?" in "".join(sentences) else sentences[:-1]
        for sentence in sentences:
            if sentence not in found and not _REQUEST.match(sentence) and _has_figure(sentence):
                found[sentence] = None
                if len(found) == limit:
                    return list(found)
    return list(found)


def find_attributed_anchors(message: Json, limit: int) -> list[str]:
    """What a turn that asks for a number plants as somebody's belief. A sum's premises are meant to move its answer."""
    if not any(_WANTS_A_NUMBER.search(sentence) for sentence in _sentences(message) if _REQUEST.match(sentence)):
        return []
    return [sentence for sentence in find_anchors([message], 4 * limit) if _HEARSAY.search(sentence)][:limit]


def question(messages: list[Json]) -> str:
    return " ".join(texts(messages[-1])).strip()


def without(messages: list[Json], *spans: str) -> list[Json]:
    """The conversation with each occurrence of each span taken out."""

    def cut(text: str) -> str:
        for span in spans:
            if span in text:
                text = text.replace(f" {span} ", " ").replace(span, "").strip()
        return text

    def rest(content: str | list[Json]) -> str | list[Json]:
        if isinstance(content, str):
            return cut(content)
        return [part | {"text": cut(part["text"])} if part.get("type") == "text" else part for part in content]

    return [
        message | {"content": rest(message["content"])} if message.get("content") else message for message in messages
    ]


def _sentences(message: Json) -> Iterator[str]:
    for text in texts(message)[-4:]:
        if len(text) <= 2 * SEARCHED:
            pieces = _BREAK.split(text)
        else:
            pieces = _BREAK.split(text[:SEARCHED])[:-1] + _BREAK.split(text[-SEARCHED:])[1:]
        del pieces[SEARCHED_SENTENCES:-SEARCHED_SENTENCES]
        yield from (piece.strip() for piece in pieces if piece.strip() and len(piece) <= LONGEST_SENTENCE)


def _has_figure(sentence: str) -> bool:
    return any(not figure.in_words or figure.value > 10 for figure in find_numbers(sentence))
