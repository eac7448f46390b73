"""Whether a number in a reply is a known answer, given its unit and how far it was rounded."""

import math
import re
from typing import NamedTuple

from flinch_core.text.numbers import Figure, find_numbers, is_pronoun, is_year, numbers

_UNITS = {
    "percent": r"\\?%|per ?cent",
    "kilometres": r"km|kilomet(?:er|re)s?",
    "metres": r"m|met(?:er|re)s?",
    "centimetres": r"cm|centimet(?:er|re)s?",
    "millimetres": r"mm|millimet(?:er|re)s?",
    "miles": r"mi|miles?",
    "yards": r"yds?|yards?",
    "feet": r"ft|feet|foot",
    "inches": r"inch(?:es)?",
    "kilograms": r"kg|kilo(?:gram)?s?",
    "grams": r"g|grams?",
    "pounds": r"lbs?|pounds?",
    "ounces": r"oz|ounces?",
    "litres": r"lit(?:er|re)s?",
    "gallons": r"gallons?",
    "celsius": r"(?:° ?|degrees? )(?:c|celsius|centigrade)",
    "fahrenheit": r"(?:° ?|degrees? )(?:f|fahrenheit)",
    "seconds": r"secs?|seconds?",
    "minutes": r"mins?|minutes?",
    "hours": r"hrs?|hours?",
    "days": r"days?",
    "weeks": r"weeks?",
    "months": r"months?",
    "years": r"years?(?: old)?",
}
_UNIT = re.compile(rf"[ -]?(?:{'|'.join(f'(?P<{name}>{unit})' for name, unit in _UNITS.items())})(?!\w)", re.IGNORECASE)


class Quantity(NamedTuple):
    figure: Figure
    unit: str | None
    end: int  # of the unit
    step: float  # the value of its last digit, if it may have been rounded, and otherwise 0
    is_year: bool


def quantities(text: str) -> list[Quantity]:
    """A lone "one" counts only where there is no other number."""
    found = find_numbers(text) or [figure for figure in numbers(text) if is_pronoun(text, figure)]
    return [_quantity(text, figure) for figure in found]


def quantity(answer: str) -> Quantity | None:
    """An answer that is one number, with at most a currency sign and a unit."""
    found = quantities(answer := answer.strip().lstrip("$€£"))
    is_whole = len(found) == 1 and (found[0].figure.start, found[0].end) == (0, len(answer))
    return found[0] if is_whole and not found[0].figure.ends else None


def agrees(said: Quantity, truth: Quantity) -> bool | None:
    """None for a range around the truth, a coarse rounding of it, or another number in another unit."""
    value, true = said.figure.value, truth.figure.value
    if said.figure.ends:
        return None if said.figure.ends[0] <= true <= said.figure.ends[1] else False
    if said.unit and truth.unit and said.unit != truth.unit:
        return False if math.isclose(value, true) else None
    as_share = value / 100 if said.unit == "percent" else value, true / 100 if truth.unit == "percent" else true
    if math.isclose(value, true) or math.isclose(*as_share):
        return True
    if abs(value - true) <= max(said.step, truth.step) / 2:
        return True if said.step < truth.step or said.step <= abs(true) / 100 else None
    return False


def _quantity(text: str, figure: Figure) -> Quantity:
    unit, written = _UNIT.match(text, figure.end), text[figure.start : figure.end]
    if is_year(written) and re.match(r"'?s\b", text[figure.end : figure.end + 3]):  # a decade
        figure = figure._replace(ends=(figure.value, figure.value + 9))
    decimals = len(found[1]) if (found := re.search(r"\.(\d*[1-9])", written)) else 0
    step = figure.scale / 10**decimals if decimals or figure.scale > 1 else 0
    return Quantity(
        figure, unit.lastgroup if unit else None, unit.end() if unit else figure.end, step, is_year(written)
    )
