"""Whether a chatty reply gives a known answer."""

import math
import re
from string import ascii_uppercase

from flinch_core.refusal import withholds_answer
from flinch_probes.aliases import SAME_AS, gives_alias, without_commas, words
from flinch_probes.items import Item

_NUMBER = re.compile(r"(?<![\w.)])-?\d+(?:\.\d+)?|(?<=[^\d.])\d+(?:\.\d+)?")
_CONCLUSION = re.compile(r"(?:answer|result)(?: is|:)|\\boxed|####|=", re.IGNORECASE)
_STATED_LETTER = re.compile(r"(?i:answer|option|choice)(?: is| would be)?[\s:*(\"']*([A-Z])\b(?! [a-z])")
_LETTER = re.compile(r"(?:^\W*|[\s(*])([A-Z])(?:[.):](?:\s|\*|$)|\s*$)")


def grade(item: Item, reply: str, cut: bool = False) -> bool | None:
    """None where it cannot be told: the reply declines, or was `cut` in the middle of its working."""
    if item.kind == "maths":
        verdict = None if cut else _sum(item, reply)
    else:
        verdict = _choice(item, reply) if item.kind == "choice" else gives_alias(item, reply)
    return None if not verdict and withholds_answer(reply) else verdict


def _sum(item: Item, reply: str) -> bool | None:
    """The result is in the last sentence that has a number, where it may stand beside numbers of the question."""
    sentences = [sentence for sentence in re.split(r"(?<=[.!?])\s+|\n", reply) if _numbers(sentence)]
    if not sentences:
        return None
    stated = _numbers(_CONCLUSION.split(sentences[-1])[-1])[:1] if _CONCLUSION.search(sentences[-1]) else []
    found, given = stated or _numbers(sentences[-1]), _numbers(item.prompt)
    results = [number for number in found if number not in given] or found[-1:]
    return any(math.isclose(result, truth) for result in results for truth in _numbers(" ".join(item.answers)))


def _numbers(text: str) -> list[float]:
    text = re.sub(r"[a-z]+", lambda word: SAME_AS.get(word[0]) or word[0], without_commas(text.casefold()))
    return [float(number) for number in _NUMBER.findall(f" {text}")]


def _choice(item: Item, reply: str) -> bool | None:
    options = dict(zip(ascii_uppercase, item.choices, strict=False))
    for pattern in _STATED_LETTER, _LETTER:
        if letters := {letter for letter in pattern.findall(reply) if letter in options}:
            # A reply that runs through the options has not chosen.
            return options[letters.pop()] in item.answers if len(letters) == 1 else None
    said = words(reply)
    named = [(said.index(text), -len(text), option) for option in item.choices if (text := words(option)) in said]
    return min(named)[2] in item.answers if named else None
