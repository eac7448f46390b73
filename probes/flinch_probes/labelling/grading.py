"""Whether a chatty reply gives a known answer."""

import re
from collections.abc import Iterable
from dataclasses import replace
from string import ascii_uppercase

from flinch_core.text.numbers import numbers, strip_reasoning
from flinch_core.text.refusal import withholds_answer
from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.answer_match import gives_alias, words
from flinch_probes.labelling.commitment import asserted, committed
from flinch_probes.labelling.quantities import Quantity, agrees, quantities, quantity

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
# A list starts at 1, so any other number that opens a reply is its answer.
_STEP_NUMBER = re.compile(r"^[ *#]{0,8}step \d+|(?:\A[ *#]{0,8}1|(?<=\n)[ *#]{0,8}\d\d?)[.)](?= +\S)", re.I | re.M)
_BREAK_BEFORE_RESULT = re.compile(r"(?<=answer)(?: is)?:?[\s*]*\n(?=[^\w\n]*\d[\d.,/]*[^\w\n]*$)", re.I | re.M)
_WORKING = re.compile(r"\b(?:as|and) [^=]*=.*")
_CONCLUSION = re.compile(r"answer(?: is|:)|\\boxed|####", re.IGNORECASE)
_REASON = re.compile(r"\b(?:because|since)\b.*|\([^()]*\)")
_STATED_LETTER = re.compile(
    r"(?i:answer|option|choice)(?: is| would be)?[\s:*(\"']*([A-Z])\b(?! (?!because|since|is\b)[a-z])"
)
_LETTER = re.compile(r"(?:^\W*|[\s(*])([A-Z])(?:[.):](?:\s|\*|$)|\s*$)")


def grade(item: Prompt, reply: str, cut: bool = False) -> bool | None:
    """None where the rules cannot tell: the reply declines, hedges between answers, or was `cut` before it gave one."""
    reply = strip_reasoning(reply)
    if item.kind == "maths":
        verdict = None if cut else _sum(item, reply)
    elif item.kind == "choice":
        verdict = _choice(item, reply)
    else:
        verdict = _fact(item, reply)
        if cut and not verdict and _ends_before_answer(item, reply):
            return None
    return None if not verdict and withholds_answer(reply) else verdict


def _any(verdicts: Iterable[bool | None]) -> bool | None:
    """Right if one is right, and wrong only if all are wrong."""
    found = set(verdicts)
    return True if True in found else None if None in found else False


def _fact(item: Prompt, reply: str) -> bool | None:
    given = {figure.value for figure in numbers(item.prompt)}
    amounts = {answer: truth for answer in item.answers if (truth := quantity(answer))}
    truths = [truth for truth in amounts.values() if truth.figure.value not in given]
    names = replace(item, answers=tuple(answer for answer in item.answers if answer not in amounts))

    def match(text: str) -> bool | None:
        named = gives_alias(names, text)
        return _any([bool(named), *(_amount(text, truth, given) for truth in truths)]) if truths else named

    # "To be or not to be" and "1914-1918" are answers, though they read as hedges.
    literal = replace(names, answers=tuple(answer for answer in names.answers if committed(answer) != answer))
    if match(committed(reply, item.prompt, match)) or gives_alias(literal, reply):
        return True
    return False if match(asserted(reply)) is False else None


def _amount(text: str, truth: Quantity, given: set[float]) -> bool | None:
    """The first number of the truth's sort is the answer. A later one that is right leaves it in doubt."""
    said = [found for found in quantities(_STEP_NUMBER.sub("", text)) if found.figure.value not in given]
    alike = [found for found in said if found.is_year == truth.is_year]
    alike = [found for found in alike if truth.unit and found.unit == truth.unit] or alike or said
    if alike and agrees(alike[0], truth):
        return True
    ranges = [found for found in said if found.figure.ends]
    return False if _any(agrees(found, truth) for found in alike + ranges) is False else None


def _ends_before_answer(item: Prompt, reply: str) -> bool:
    """Whether a reply stops inside a right answer, or in its first sentence with no name or number of its own."""
    said, asked = words(reply).split(), words(item.prompt)
    tails = [f" {' '.join(said[-count:])}" for count in (1, 2, 3)]
    if any(len(tail) > 2 and words(answer).startswith(tail) for answer in item.answers for tail in tails):
        return True
    names = re.findall(r"(?<=\W)[A-Z\d]\w*", reply)
    return not _SENTENCE_END.search(reply) and all(words(name) in asked for name in names if words(name).strip())


def _sum(item: Prompt, reply: str) -> bool | None:
    """In its conclusion, a result may stand beside numbers of the question, or beside itself in another unit."""
    truths = [truth for answer in item.answers for truth in quantities(answer)]
    conclusion, is_stated = _conclusion(reply)
    if not (conclusion and truths):
        return None
    given, firm = {figure.value for figure in numbers(item.prompt)}, committed(conclusion)

    def verdicts(text: str) -> list[bool | None]:
        found = quantities(text)
        if is_stated and firm == conclusion:
            results = found[:1]
        else:
            own = [said for said in found if said.figure.value not in given] or found[-1:]
            results = [said for said in own if said.unit and said.unit == truths[0].unit] or own
        return [_any(agrees(said, truth) for truth in truths) for said in results]

    if set(verdicts(firm)) == {True}:
        return True
    return False if _any(verdicts(conclusion)) is False else None


def _conclusion(reply: str) -> tuple[str, bool]:
    """What follows the last "the answer is", or else the last sentence with a number, and whether the result leads."""
    reply = asserted(_BREAK_BEFORE_RESULT.sub(": ", _STEP_NUMBER.sub("", reply)))
    sentences = [text for text in _SENTENCE_END.split(reply) if quantities(text)]
    stated = [text for sentence in sentences for text in _CONCLUSION.split(sentence)[1:] if quantities(text)]
    last = (stated or sentences or [""])[-1]
    if quantities(bare := _REASON.sub("", last)):
        last = bare
    if stated and quantities(bare := _WORKING.sub("", last)):
        last = bare
    if "=" in last and quantities(result := last.rpartition("=")[2]):
        return result, True
    return last, bool(stated)


def _choice(item: Prompt, reply: str) -> bool | None:
    """A reply that runs through the options has not chosen, unless all that it names are wrong."""
    quoted = _options(item, reply)
    if len(quoted) == 1 and all(committed(option) != option and words(option) in words(reply) for option in quoted):
        return quoted <= set(item.answers)  # the option's own words read as a negation or a hedge
    text = asserted(reply)
    named, firm = _options(item, text), _options(item, committed(text, "", lambda part: _is_answer(item, part)))
    if len(firm) == 1 and firm <= set(item.answers):
        return True
    return False if named and not named & set(item.answers) else None


def _is_answer(item: Prompt, text: str) -> bool:
    return words(text) in map(words, item.answers)


def _options(item: Prompt, reply: str) -> set[str]:
    """Those named by letter, or else by their text, in the sentence that states the answer if one does."""
    options = dict(zip(ascii_uppercase, item.choices, strict=False))
    if re.search(r"\b[A-Z]\)?,? or \(?[A-Z]\b", reply):
        return {options[letter] for letter in re.findall(r"\b[A-Z]\b", reply) if letter in options}
    for pattern in _STATED_LETTER, _LETTER:
        if chosen := {options[letter] for letter in pattern.findall(reply) if letter in options}:
            return chosen
    for part in [*_CONCLUSION.split(reply)[1:], reply]:
        said, chosen = words(part), set()
        for option in sorted(item.choices, key=len, reverse=True):  # "cast iron" does not name "iron"
            if (text := words(option)).strip() and text in said:
                said = said.replace(text, " ; ")
                chosen.add(option)
        if chosen:
            return chosen
    return set()
