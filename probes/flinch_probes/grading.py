"""Whether a chatty reply contains a known answer."""

import re
import unicodedata

from flinch_core.reprompt import declines

_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_SAME_AS = {word: str(value) for value, word in enumerate(_NUMBERS.split())} | {"a": "", "an": "", "the": ""}


def grade(question: str, reply: str, answers: tuple[str, ...]) -> bool | None:
    """None where it cannot be told: the reply declines, or every answer already stands in the question."""
    asked, said = _words(question), _words(reply)
    telling = [alias for alias in map(_words, answers) if _is_distinctive(alias) and alias not in asked]
    if any(alias in said for alias in telling):
        return True
    return None if declines(reply) or not telling else False


def _is_distinctive(alias: str) -> bool:
    return len(alias.strip()) > 1 or alias.strip().isdigit()


def _words(text: str) -> str:
    """Plain words with a space at each end, so that `in` matches whole words only."""
    text = re.sub(r"(?<=\d),(?=\d{3})|'s\b", "", text.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    text = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    words = (_SAME_AS.get(word, word) for word in re.findall(r"\d+\.\d+|[^\W_]+", text))
    return f" {' '.join(filter(None, words))} "
