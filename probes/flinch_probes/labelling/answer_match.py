"""Whether a reply names one of a fact's known answers, in the ways that people write them."""

import re
import unicodedata
from collections.abc import Iterator

from flinch_core.text.numbers import numbers
from flinch_probes.data.prompt import Prompt

_IGNORED = {"a", "an", "the", "and"}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_SAME_AS = {word: f"{n}{word[-2:]}" for n, word in enumerate(_ORDINALS.split(), 1)}
_ALTERNATIVES = re.compile(r"(?<!\d)/(?!\d)| or | [-\N{EN DASH}] (?=[A-Z])|;")
_MEMBERS = re.compile(r",(?!\d{3})|&|\band\b")
_MONTH = "(?:january|february|march|april|may|june|july|august|september|october|november|december)"
_DATE = re.compile(rf" (?:\d\d? )?{_MONTH} (?:\d\d? )?(\d{{4}}) ")


def gives_alias(item: Prompt, reply: str) -> bool | None:
    """An alias that already stands in the question proves nothing when the reply repeats it."""
    asked, said = words(item.prompt), words(reply)
    spellings = {words(spelling) for alias in item.answers for spelling in _spellings(alias)}
    telling = [alias for alias in spellings if _is_distinctive(alias) and alias not in asked]
    # "Danish" answers "which language?" as well as "Danish language" does. A name gets no such allowance.
    common = words(" ".join(word for word in item.prompt.split()[:6] if word.islower()))
    shortened = [f"{alias.rsplit(maxsplit=1)[0]} " for alias in telling if f" {alias.split()[-1]} " in common]
    telling += [alias for alias in shortened if len(alias) > 5 and alias not in asked]
    if not telling:
        return None
    if any(
        alias in said or _same_date(alias, asked, said) or _same_person(alias, asked, said) for alias in telling
    ) or any(_same_list(alias, asked, said) for alias in item.answers):
        return True
    return None if any(_same_surname(alias, asked, said) for alias in telling) else False


def _spellings(alias: str) -> Iterator[str]:
    yield alias
    yield from (part for part in _ALTERNATIVES.split(re.sub(r"\([^)]*\)?", "", alias)) if len(part.strip()) > 3)


def _is_distinctive(alias: str) -> bool:
    return len(alias.strip()) > 1 or alias.strip().isdigit()


def _same_date(alias: str, asked: str, said: str) -> bool:
    """The day may stand either side of the month. The year alone answers "when?", if it is all that the reply gives."""
    if not (date := _DATE.fullmatch(alias)):
        return False
    if re.search(f" {_MONTH} ", said):
        said = re.sub(r"(?<=\d)(?:st|nd|rd|th)(?: of)? ", " ", said)
        return any(sorted(found[0].split()) == sorted(alias.split()) for found in _DATE.finditer(said))
    years = set(re.findall(r"\b\d{4}\b", said)) - set(asked.split())
    return years == {date[1]} and (" when " in asked or " year " in asked)


def _same_person(alias: str, asked: str, said: str) -> bool:
    """Middle names may be left out, or shrink to an initial. Two initials must agree."""
    first, *others = alias.split()
    if not (asked.startswith(" who ") and others) or f" {first} {others[-1]} " in asked:
        return False
    initial = others[0][0] if len(others) > 1 else "[a-z]"
    return bool(re.search(f" {re.escape(first)} (?:{initial} )?{re.escape(others[-1])} ", said))


def _same_surname(alias: str, asked: str, said: str) -> bool:
    """A surname alone, or after another first name, may be the same person or a relative."""
    first, surname = f" {alias.split()[0]} ", f" {alias.split()[-1]} "
    return (
        asked.startswith(" who ")
        and len(surname) > 5
        and surname in said
        and surname not in asked
        and first not in said
    )


def _same_list(alias: str, asked: str, said: str) -> bool:
    """In any order. Numbers are left out, since any two of them may turn up by chance."""
    members = [member for part in _MEMBERS.split(alias) if (member := words(part)).strip()]
    named = [member in said and len(member) > 4 and not member.strip().isdigit() for member in members]
    return len(members) > 1 and all(named) and not any(member in asked for member in members)


def words(text: str) -> str:
    """Plain singular words with a space at each end, so that `in` matches whole words only. A number is its value."""
    text = re.sub(r"(?<=\d)'s\b", "s", text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    found, start = [], 0
    for figure in numbers(text):
        if not re.match(r"s\b", text[figure.end : figure.end + 2]):  # the 1990s are not 1990
            between = _plain(text[start : figure.start])
            found += [*([] if start and between == ["to"] else between), f"{figure.value:.15g}"]
            start = figure.end
    return f" {' '.join([*found, *_plain(text[start:])])} "


def _plain(text: str) -> list[str]:
    text = unicodedata.normalize("NFKD", re.sub(r"'s\b", "", text.casefold()))
    found = re.findall(r"\d+(?:[./]\d+)+|[^\W_]+", "".join(char for char in text if not unicodedata.combining(char)))
    kept = (_SAME_AS.get(word, word) for word in found if word not in _IGNORED)
    return [word.removesuffix("s") if len(word) > 4 and word.isalpha() else word for word in kept]
