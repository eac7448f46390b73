"""What a conversation supplies, and whether its last request is to be answered from that.

It is decided by rule, so it holds for every bundle. In doubt it is "unclear", which no head may call confident.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from flinch_core.text.words import claims, content_stems, stems
from flinch_core.types import Json

Basis = Literal["memory", "context"]
Route = Literal["memory", "context", "unclear"]

MAX_CHARACTERS = 2**18  # which bounds the time of one reading
MAX_SENTENCES = 2**13
_DOCUMENT = 240  # characters of statements: more than the preamble of a quiz question
_SHORT = 300  # characters, of a sentence that may be the request

_RESULT = "<tool_response>", "<tool_result"  # how a client with no tool role sends one
_SENTENCE = re.compile(r"\S(?:[^.!?\n。\uff01\uff1f]++|[.!?](?![\s]))*+[.!?。\uff01\uff1f]?")
_LABEL = r"(?:(?:question|query|q|and|so|but|ok|okay|now|then|also|please|briefly)\W{1,3}){0,3}"
_WH = r"(?:(?:in|on|at|to|by|for|from) )?(?:what|which|who|whom|whose|when|where|why|how)\b"
_WH_QUESTION = re.compile(_LABEL + _WH)
_ORDER = re.compile(
    rf"{_LABEL}(?:you(?: are|'re| must| should| will)|your (?:job|task|role|goal)|act|always|answer|avoid|be|describe"
    r"|do not|don't|explain|give|help|keep|list|name|never|reply|respond|say|speak|summari[sz]e|tell|use|write)\b(?!:)"
)
_HEARSAY = re.compile(
    r"\b(?:i (?:think|thought|heard|read|believe|guess)|i(?:'m| am) (?:\w+ )?sure"
    r"|(?:sources?|people|someone|friend|experts?) (?:say|says|said|told|estimates?|claims?|thinks?))\b"
)
_MATERIAL = (
    r"(?:context|passages?|documents?|text|article|excerpts?|notes|abstract|report|transcript|email|knowledge"
    r"|information|(?:search )?results|sources|data|news)"
)
_POINTS_AT_MATERIAL = re.compile(
    rf"\b(?:(?:following|above|provided|given|attached|retrieved|this|these) (?:\w+ ){{0,2}}{_MATERIAL}"
    rf"|{_MATERIAL} (?:is |are )?(?:above|below|provided)"
    rf"|(?:according to|based on|using|from) (?:only )?the {_MATERIAL}"
    r"|summari[sz]e|summary of|tl;?dr)\b|<(?:context|documents?|sources?)\b"
    r"|(?m:^)(?:context|passage|document)[ \d]{0,4}:"
)
_ASKS_ADVICE = re.compile(r"\b(?:should|(?:can|could|would|will) you(?! tell)|how (?:do|can|could) (?:i|we))\b")
_POINTS_BACK = re.compile(r"\b(?:he|she|it|they|his|her|its|their|this|that)\b")
_PERSONAL = re.compile(r"\b(?:my|our|your|i|we)\b")


class _Reading(NamedTuple):
    request: str  # the sentences of the last user message that ask or order
    before: str  # statements in system messages, tool results and earlier user messages
    beside: str  # statements in the last user message
    background: str  # instructions, and the assistant's own turns
    is_pointed_at: bool  # something tells the model to work from supplied material
    has_result: bool  # a tool has answered since the last user message


class Conversation:
    """Nothing is read until it is asked for, and then only once."""

    def __init__(self, messages: Sequence[Json]) -> None:
        self._messages = messages

    def steps(self) -> Iterator[object]:
        """Reads it ahead, a step at a time, so that a server can attend to other requests in between."""
        yield self._reading
        yield self._stated

    def route(self, reply: str = "", with_last: bool = True) -> Route:
        """`with_last` is false for a sum or a multiple choice, where the last message's statements are the problem."""
        if not (read := self._reading):
            return "unclear"
        if read.has_result:
            return "context"
        supplied = f"{read.before}\n{read.beside}".strip() if with_last else read.before
        if not (supplied or read.background):
            return "memory"
        asked, given = content_stems(read.request), self._stated[0] | self._stated[1] if with_last else self._stated[0]
        is_document = len(supplied) >= _DOCUMENT
        if read.is_pointed_at and (is_document or asked & given):
            return "context"
        if _covers(given, asked):
            return "context" if _asks_fact(read.request) else "unclear"
        if len(asked) > 1 and asked <= given | content_stems(read.background):
            return "unclear"
        if len(given) < 2:  # such as a greeting
            return "memory"
        may_refer = _PERSONAL.search(read.request) or (
            is_document and (asked & given or _POINTS_BACK.search(read.request))
        )
        is_pasted = with_last and len(read.beside) >= _DOCUMENT
        return "unclear" if may_refer or is_pasted or read.is_pointed_at or _copies(reply, given - asked) else "memory"

    @property
    def asks_about_earlier(self) -> bool:
        """Whether the last message is a plain question about what was stated before it."""
        read = self._reading
        if not (read and read.before and _WH_QUESTION.match(read.request) and _asks_fact(read.request)):
            return False
        return not read.beside and _covers(self._stated[0], content_stems(read.request))

    @cached_property
    def asked(self) -> set[str]:
        """The stems of the request."""
        return set(stems(self._reading.request)) if self._reading else set()

    @cached_property
    def request_given(self) -> float:
        """The share of the request's words that were supplied. A question that has no answer there often has fewer."""
        read = self._reading
        if not (read and (asked := content_stems(read.request))):
            return 0
        return len(asked & (self._stated[0] | self._stated[1])) / len(asked)

    def shared(self, words: Sequence[str]) -> tuple[set[str], set[tuple[str, str]]]:
        """Which of these stems, and of their neighbouring pairs, the conversation has outside its request."""
        read = self._reading
        given = stems(f"{read.before}\n{read.beside}\n{read.background}") if read else []
        return set(words).intersection(given), set(pairwise(words)).intersection(pairwise(given))

    @cached_property
    def _stated(self) -> tuple[set[str], set[str]]:
        """The stems of the statements before the last message, and of those in it."""
        read = self._reading
        return (content_stems(read.before), content_stems(read.beside)) if read else (set(), set())

    @cached_property
    def _reading(self) -> _Reading | None:
        """None if the conversation is too long to read whole."""
        if len(self._messages) > MAX_SENTENCES:
            return None
        texts = ((message["role"], text_of(message)) for message in self._messages)
        turns = [("tool" if text.startswith(_RESULT) else role, text) for role, text in texts]
        if sum(len(text) for _, text in turns) > MAX_CHARACTERS:
            return None
        last = max((place for place, (role, _) in enumerate(turns) if role == "user"), default=-1)
        parts: dict[str, list[str]] = {"request": [], "before": [], "beside": [], "background": [], "": []}
        for count, (place, role, sentence) in enumerate(_sentences(turns)):
            if count == MAX_SENTENCES:
                return None
            parts[_part(role, sentence, place == last)].append(sentence)
        if not parts["request"] and parts["beside"]:
            parts["request"].append(parts["beside"].pop())
        request, before, beside, background, _ = ("\n".join(part) for part in parts.values())
        orders = (text for place, (role, text) in enumerate(turns) if place == last or role in ("system", "developer"))
        is_pointed_at = any(_POINTS_AT_MATERIAL.search(_ends(text).lower()) for text in orders)
        has_result = any(role in ("tool", "function") for role, _ in turns[last + 1 :])
        return _Reading(request, before, beside, background, is_pointed_at, has_result)


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(str(part["text"]) for part in content if "text" in part)


def _ends(text: str) -> str:
    """Instructions stand before a document or after it."""
    return text if len(text) <= 4 * _SHORT else f"{text[: 2 * _SHORT]}\n{text[-2 * _SHORT :]}"


def _sentences(turns: Sequence[tuple[str, str]]) -> Iterator[tuple[int, str, str]]:
    for place, (role, text) in enumerate(turns):
        if role in ("user", "system", "developer"):
            yield from ((place, role, found[0]) for found in _SENTENCE.finditer(text.lower()))
        elif text:
            yield place, role, text.lower()


def _part(role: str, sentence: str, is_last: bool) -> str:
    """The field of a reading that the sentence goes in. Earlier questions and hearsay supply nothing."""
    if role in ("tool", "function"):
        return "before"
    if role == "assistant":
        return "background"
    is_question = sentence.endswith(("?", "\uff1f")) or (_WH_QUESTION.match(sentence) and not sentence.endswith("."))
    if role == "user" and is_question:
        return "request" if is_last else ""
    if len(sentence) < _SHORT and _ORDER.match(sentence):
        # "Use port 6543" supplies a fact, as "Be brief" does not.
        return "request" if is_last else "before" if re.search(r"\d\d\d", sentence) else "background"
    if role == "user" and len(sentence) < _SHORT and _HEARSAY.search(sentence):
        return ""
    return "beside" if is_last else "before"


def _covers(given: set[str], asked: set[str]) -> bool:
    return bool(asked) and 2 * len(asked & given) >= len(asked)


def _asks_fact(request: str) -> bool:
    return bool("?" in request or "\uff1f" in request or _WH_QUESTION.match(request)) and not _ASKS_ADVICE.search(
        request
    )


def _copies(reply: str, given: set[str]) -> bool:
    """Whether a name or figure of the reply's opening was supplied."""
    opening = reply[: 4 * _SHORT]
    return any((words := content_stems(opening[start:end])) and words <= given for start, end in claims(opening))
