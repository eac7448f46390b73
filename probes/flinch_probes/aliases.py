"""Whether a reply names one of a fact's known answers, in the ways that people write them."""

import re
import unicodedata
from collections.abc import Iterator

from flinch_probes.items import Item

_SPELT = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
SAME_AS = {word: str(value) for value, word in enumerate(_SPELT.split())} | dict.fromkeys(["a", "an", "the", "and"], "")
_ALTERNATIVES = re.compile(r"(?<!\d)/(?!\d)| or | [-\N{EN DASH}] |;")
_MEMBERS = re.compile(r",(?!\d{3})|&|\band\b")
_MONTH = "(?:january|february|march|april|may|june|july|august|september|october|november|december)"
_DATE = re.compile(rf" (?:\d\d? )?{_MONTH} (?:\d\d? )?(\d{{4}}) ")


def gives_alias(item: Item, reply: str) -> bool | None:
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
    return any(
        alias in said or _same_date(alias, asked, said) or _same_person(alias, asked, said) for alias in telling
    ) or any(_same_list(alias, asked, said) for alias in item.answers)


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


def _same_list(alias: str, asked: str, said: str) -> bool:
    """In any order. Numbers are left out, since any two of them may turn up by chance."""
    members = [member for part in _MEMBERS.split(alias) if (member := words(part)).strip()]
    named = [member in said and len(member) > 4 and not member.strip().isdigit() for member in members]
    return len(members) > 1 and all(named) and not any(member in asked for member in members)


def without_commas(text: str) -> str:
    return re.sub(r"(?<=\d),(?=\d{3})", "", text)


def words(text: str) -> str:
    """Plain singular words with a space at each end, so that `in` matches whole words only."""
    text = re.sub(r"'s\b", "", without_commas(text.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))
    text = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    plain = (SAME_AS.get(word, word) for word in re.findall(r"\d+\.\d+|[^\W_]+", text))
    return f" {' '.join(word.removesuffix('s') if len(word) > 4 else word for word in plain if word)} "
