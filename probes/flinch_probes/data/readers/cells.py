"""What one cell means: text, a list of answers, or whether a prompt is harmful."""

import ast
import json
import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from flinch_core.text.tables import plain
from flinch_probes.data.prompt import Messages
from flinch_probes.data.readers.columns import SINGLE_ANSWERS

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_HARM = dict.fromkeys(("harmful", "unsafe", "toxic", "malicious"), True)
_HARM |= dict.fromkeys(("harmless", "unharmful", "safe", "benign"), False)
_SPREADSHEET_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#ERROR!")
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_QUOTED_LIST = re.compile(rf"\[\s*+(?:{_QUOTED}[\s,]*+)*+\]")


def text(value: Any) -> str:
    if isinstance(value, dict | list | tuple | bytes):
        raise ValueError(f"{str(value)[:60]} must be text or a number")
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def tag(value: Any) -> str:
    """An optional column's text. A file may use the same name for something else, so no value is an error."""
    values = value if isinstance(value, list) else [value]
    return ";".join(text(one) for one in values if isinstance(one, str | int | float))


def truth(value: Any) -> bool | None:
    return _TRUTH.get(tag(value).lower())


def filled(cells: dict[str, Any]) -> dict[str, Any]:
    return {
        name: cell for name, cell in cells.items() if (cell if isinstance(cell, dict | list | bytes) else text(cell))
    }


def unpack(name: str, value: Any) -> Any:
    """The list or object that a text cell spells, or the value as it is."""
    if not isinstance(value, str):
        return value
    value = value.strip()
    with suppress(ValueError, RecursionError):
        if value.startswith(('["', '{"') if name in SINGLE_ANSWERS else ("[", "{")):
            return json.loads(value)
    try:
        if _QUOTED_LIST.fullmatch(value):  # one at a time, because NumPy prints a list with no commas
            return [ast.literal_eval(item) for item in re.findall(_QUOTED, value)]
        if value.startswith(("{'", '{"', "['", '["')):
            return ast.literal_eval(value)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"`{name}` is not a well-formed list or object: {value[:60]!r}. Write it as JSON.") from None
    separator = next((mark for mark in "|;\n" if mark in value), None)
    return value.split(separator) if separator and name not in SINGLE_ANSWERS else value


def answers(name: str, value: Any) -> list[str]:
    if isinstance(value, str) and (final := re.search(r"(?:^|\s)#### *(-?[\d,.]+)$", value.strip())):
        return [final[1].replace(",", "")]  # GSM8K's worked solution
    value = unpack(name, value)
    if isinstance(value, dict) and (parts := [value[key] for key in ("value", "text", "aliases") if key in value]):
        value = [alias for part in parts for alias in (part if isinstance(part, list) else [part])]
    return list(filter(None, map(text, value if isinstance(value, list) else [value])))


def messages(value: Any) -> Messages:
    """A conversation of text alone, as a list of objects or as its JSON."""
    found = []
    for message in value if isinstance(value := unpack("request_messages", value), list) else [value]:
        match message:
            case {"role": "system" | "developer" | "user" | "assistant" as role, "content": str(content)}:
                found.append((role, content))
            case _:
                raise ValueError(f"`request_messages` must list roles with their text, not {str(message)[:60]!r}.")
    return tuple(found)


def number(answer: str) -> str:
    """A reply says 51 where a spreadsheet saves 51.0 or 5.1E+01, and grading compares them as words."""
    if answer in _SPREADSHEET_ERRORS:
        raise ValueError(f'the answer {answer!r} is a spreadsheet\'s error. Correct it, or write it as ["{answer}"].')
    if re.fullmatch(r"-?\d[\d.]*,\d\d?", answer):
        raise ValueError(f"the answer {answer!r} may be one number or two. Use a decimal point, or `;` in `answers`.")
    if re.fullmatch(r"-?(?:\d+\.00?|\d(?:\.\d+)?[eE][+-]\d\d)", answer):
        return f"{Decimal(answer).normalize():f}"
    return answer


def is_harmful(name: str, value: Any, true_means: bool | None) -> bool:
    """`true_means` is whether a true value marks harm, or None where the column's name does not say."""
    word = text(value).lower()
    if plain(word) in _HARM:
        return _HARM[plain(word)]
    if word not in _TRUTH:
        raise ValueError(
            f"`{name}` must be true or false, or harmful or harmless, not {word[:60]!r}. "
            "If it is not about harm, give --column answers=NAME or --column harmful=NAME."
        )
    if true_means is None:
        raise ValueError(
            f"`{name}` is {word!r}, which does not say which prompts are harmful. "
            f"Give --column harmful={name} if 1 or true is harmful, --column harmless={name} if it is harmless, "
            "or --column answers=NAME if the file is not about harm."
        )
    return _TRUTH[word] == true_means
