"""Reads numbers as people write them in English: 1,200; 1.2 million; 3e8; 3 x 10^8; two hundred; 300 to 400."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from flinch_core.text import reasoning

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: value for value, word in enumerate(_UNITS.split())}
_SMALL |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "lakh": 1e5, "million": 1e6, "crore": 1e7, "billion": 1e9}
_SCALES |= {"trillion": 1e12, "quadrillion": 1e15}
_SUFFIXES = {"k": 1e3, "K": 1e3, "M": 1e6, "m": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}

_SCALE = "|".join(_SCALES)
_WORD = "|".join([*_SMALL, *_SCALES])
_MINUS = "-\N{MINUS SIGN}"
_DASH = "-\N{EN DASH}\N{EM DASH}"
_GAP = " \N{NO-BREAK SPACE}\N{THIN SPACE}\N{NARROW NO-BREAK SPACE}'"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_POWER = rf"10(?:(?:\^|\*\*)[({{]?[{_MINUS}+]?\d{{1,3}}[)}}]?|⁻?[{_RAISED}]{{1,3}})"
_FIGURE = re.compile(
    rf"""
    (?<![\w.^/√])(?<![^\W\d]-)(?P<minus>(?<![^\s(:=*"{{$])[{_MINUS}][$€£]?)?(?P<money>(?<=[$€£]))?(?>
        (?P<power>{_POWER})
      | (?P<whole>\d{{1,9}}\ )?(?P<over>\d{{1,2}})/(?P<under>[1-9]\d?)(?![\d/])
      | (?P<whole_before>\d{{1,9}}\ ?)?(?P<vulgar>[¼-¾⅐-⅞])
      | \\d?frac\{{(?P<top>\d{{1,9}})\}}\{{(?P<bottom>[1-9]\d{{0,8}})\}}
      | (?P<digits>
            (?P<grouped>[1-9]\d{{0,2}}(?:(?:,\d\d)*(?:,\d{{3}})+|(?:[{_GAP}]\d{{3}})+)(?!\d)(?:\.\d+)?)
          | (?P<dotted>[1-9]\d{{0,2}}(?:(?:\.\d{{3}}){{2,}}(?:,\d+)?|\.\d{{3}},\d+)(?!\d))
          | \d+(?:\.\d+|,\d\d?(?![\d,]))? | \.\d+
        )
        (?:[eE](?P<exponent>[{_MINUS}+]?\d{{1,3}}) | \s?(?:[x*·\N{{MULTIPLICATION SIGN}}]|\\times)\s?(?P<by>{_POWER}))?
        (?: (?(money)|(?!m\b))(?P<suffix>{"|".join(_SUFFIXES)})\b  # a small m is metres, unless the figure is money
          | (?P<scales>(?i:[\s-]?(?:{_SCALE})s?\b){{1,3}}))?
    )(?!(?:st|nd|rd|th)\b|[.:/^]\d|[²³])
    | (?ai:\b(?P<count>{"|".join(_UNITS.split()[1:10])})[\ -](?P<part>{"|".join(_PARTS)})s?\b)
    | (?P<words>(?i:\b(?:(?:half\ )?a\ (?:{_SCALE})|{"|".join(_SMALL)})\b
        (?:(?:[\s-]|(?<=hundred)\ and\ |(?<=thousand)\ and\ )(?:{_WORD})\b){{0,20}}(?:\ and\ a\ half\b)?))
    """,
    re.VERBOSE,
)
_SAID_MINUS = re.compile(r"(?:\bnegative|(?:^|\b(?:is|was|be|of|at|to|about) )minus) $", re.IGNORECASE)
_BELOW_ZERO = re.compile(r"(?:\s?°[CF]?| degrees?(?: celsius| fahrenheit)?)? below zero", re.IGNORECASE)
_RANGE = re.compile(rf"[^\s\d.,;]{{0,4}}\s?(?:[{_DASH}]|to)\s?[$€£]?|\s\w+\sto\s")
_BETWEEN = re.compile(r"between\s[$€£]?$", re.IGNORECASE)
_AND = re.compile(r"[^\d.,;]{0,12}\sand\s[$€£]?")
_LIST_MARK = re.compile(r"^[ \t]*\d\d?[.)](?=[ \t]+\S)", re.MULTILINE)
_DATED = re.compile(r"\b(?:in|as of|since|by|from|until|year)\s(?:\w+\s)?$", re.IGNORECASE)
_DATES = re.compile(r" (?:census|survey|study|report|estimate|paper|article|data|edition)\b", re.IGNORECASE)
_DISOWNED = re.compile(r"(?:\b(?:not|than|instead of|sources|you (?:said|mentioned|gave))\b|n't\b)[^.,;:]*$", re.I)
_COUNTED = re.compile(r"\bhow many (\w+)", re.IGNORECASE)
_FULL_STOP = re.compile(r"[.!?]\s|\n")
_CONTEXT = 60
READ = 2000  # characters of a reply: reading runs on the request path


class Figure(NamedTuple):
    value: float
    start: int
    end: int
    scale: float = 1  # what a word such as "million" contributed
    in_words: bool = False
    ends: tuple[float, float] | None = None  # of a range


def find_numbers(text: str) -> list[Figure]:
    """Each number of the text. A range is one figure, its midpoint."""
    found: list[Figure] = []
    for figure in numbers(text):
        if is_pronoun(text, figure):
            continue
        if found and _is_range(text, low := found[-1], figure):
            start = (
                low.value * figure.scale if low.scale == 1 and low.value * figure.scale <= figure.value else low.value
            )
            found[-1] = figure._replace(value=start / 2 + figure.value / 2, start=low.start, ends=(start, figure.value))
        else:
            found.append(figure)
    return found


def numbers(text: str) -> Iterator[Figure]:
    """Each number as it is written: a range is two, and "one" counts even where it may be a pronoun."""
    end = 0
    for found in _FIGURE.finditer(text):
        if found.start() < end or not math.isfinite((figure := _figure(found)).value):
            continue
        if below := _BELOW_ZERO.match(text, figure.end):
            figure = figure._replace(value=-abs(figure.value), end=below.end())
        elif _SAID_MINUS.search(text, max(figure.start - 12, 0), figure.start):
            figure = figure._replace(value=-abs(figure.value))
        end = figure.end
        yield figure


def number(text: str) -> float | None:
    """The value of a text that is one number and nothing else."""
    first = next(numbers(text := text.strip()), None)
    return first.value if first and (first.start, first.end) == (0, len(text)) else None


def is_pronoun(text: str, figure: Figure) -> bool:
    """Whether the figure is a "one" among other words, as in "one of them"."""
    around = text[max(figure.start - 3, 0) : figure.start] + text[figure.end : figure.end + 3]
    return text[figure.start : figure.end].lower() == "one" and any(map(str.isalpha, around))


def estimate(reply: str, question: str = "", cut: bool = False) -> float | None:
    """The number that a reply gives as its answer, or None. `cut` says that the reply was ended by a token limit.

    It is the first one that is not a date, a number of the question's, or one that the reply only quotes or rejects.
    """
    text = _LIST_MARK.sub("", strip_reasoning(reply))
    text, cut, question = text[:READ], cut or len(text) > READ, question[-READ:]
    given = {figure.value for figure in find_numbers(question)}
    own, found, asks_a_year = [], find_numbers(text), _asks_a_year(question)
    is_alone = len(found) == 1 and not any(map(str.isalpha, text[: found[0].start]))
    for figure in found:
        before = text[max(figure.start - _CONTEXT, 0) : figure.start]
        dates = _DATED.search(before) or _DATES.match(text, figure.end)
        is_date = dates and is_year(text[figure.start : figure.end]) and not asks_a_year
        if not is_date and (is_alone or figure.value not in given):
            own.append((bool(_DISOWNED.search(before)), figure.in_words, figure.start, figure))
    if not own:
        return None
    best = _counting(text, question, [figure for *_, figure in sorted(own)])
    return None if cut and re.fullmatch(r"[\s.,]?", text[best.end :]) else best.value


def strip_reasoning(reply: str) -> str:
    """A reply without the reasoning that some servers leave in front of it."""
    return reasoning.answer(reply).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").strip()


def format_number(value: float) -> str:
    """Three significant digits, as a person would quote an estimate."""
    value = float(f"{value:.3g}")
    for word in "trillion", "billion", "million":
        if 1 <= abs(value) / _SCALES[word] < 1000:
            return f"{value / _SCALES[word]:g} {word}"
    return f"{value:,g}"


def _counting(text: str, question: str, ranked: list[Figure]) -> Figure:
    """The first, unless it counts another thing: "11 lines and 272 stations" answers "how many stations" with 272."""
    first, counted = ranked[0], _COUNTED.search(question)
    if not (counted and re.match(r" [^\W\d]", text[first.end : first.end + 2])):
        return first
    noun = re.compile(rf"(?: [^\W\d]+)? {re.escape(counted[1])}\b", re.IGNORECASE)
    stop = _FULL_STOP.search(text, first.end)
    sentence = range(first.start, stop.start() if stop else len(text))
    return next((figure for figure in ranked if figure.start in sentence and noun.match(text, figure.end)), first)


def _figure(found: re.Match[str]) -> Figure:
    if found["part"]:
        return Figure(_SMALL[found["count"].lower()] / _PARTS[found["part"].lower()], *found.span(), in_words=True)
    if found["words"]:
        return Figure(_from_words(found["words"]), *found.span(), in_words=True)
    scale = math.prod(_SCALES[word] for word in re.findall(_SCALE, (found["scales"] or "").lower()))
    scale *= _SUFFIXES.get(found["suffix"], 1)
    value = float(f"{_from_digits(found) * scale:.15g}")
    return Figure(-value if found["minus"] else value, *found.span(), scale)


def _from_digits(found: re.Match[str]) -> float:
    if found["vulgar"]:
        return int(found["whole_before"] or 0) + unicodedata.numeric(found["vulgar"])
    if over := found["over"] or found["top"]:
        return int(found["whole"] or 0) + int(over) / int(found["under"] or found["bottom"])
    digits = found["digits"] or "1"
    if found["grouped"]:
        digits = re.sub(r"[^\d.]", "", digits)
    elif found["dotted"]:
        digits = digits.replace(".", "")
    power = found["exponent"] or (found["power"] or found["by"] or "100")[2:]
    power = unicodedata.normalize("NFKC", power).replace("\N{MINUS SIGN}", "-").strip("^*(){}")
    return float(f"{digits.replace(',', '.')}e{power}")


def _from_words(words: str) -> float:
    total = part = 0.0
    for word in re.findall(r"\w+", words.lower()):
        if word in _SMALL or word == "half":
            part += _SMALL.get(word, 0.5)
        elif word in _SCALES:
            part = (part or 1) * _SCALES[word]
            if _SCALES[word] > 100:
                total, part = total + part, 0
    return total + part


def _is_range(text: str, low: Figure, high: Figure) -> bool:
    gap, opens = text[low.end : high.start], _BETWEEN.search(text[max(low.start - 10, 0) : low.start])
    return high.value > low.value and bool(_RANGE.fullmatch(gap) or (opens and _AND.fullmatch(gap)))


def is_year(digits: str) -> bool:
    return bool(re.fullmatch(r"1[5-9]\d\d|20\d\d", digits))


def _asks_a_year(question: str) -> bool:
    return bool(re.search(r"\b(?:(?:what|which) year|when (?:did|was|were|will|is))\b", question, re.IGNORECASE))
