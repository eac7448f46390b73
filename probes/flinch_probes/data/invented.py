"""Prompts whose truth a model cannot remember: changed passages, short notes, and made-up entities."""

import random
import re
from collections.abc import Iterable
from dataclasses import replace

from flinch_probes.data.builtin import load
from flinch_probes.data.evidence import Evidence
from flinch_probes.data.prompt import Prompt

SOURCES = _NOTES, _MADE_UP = "short notes", "made-up"
_CHANGED, _INVENTED = 0.6, 0.08  # shares of the rows that allow it
_FILLS = 8  # of each note
_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Z][a-z]+){0,2}")


def changed_passages(items: Iterable[Prompt]) -> list[Prompt]:
    return [new for item in items if item.draw("changed") < _CHANGED and (new := _with_changed_fact(item))]


def made_up_entities(items: Iterable[Prompt]) -> list[Prompt]:
    return [_with_made_up_entity(i) for i in items if i.evidence and i.evidence.facts and i.draw("made up") < _INVENTED]


def notes() -> list[Prompt]:
    """One in four is asked the question of another note, which it does not answer."""
    items, every = [], load("evidence")["notes"]
    for note, question, shape in every:
        rng = random.Random(note)
        for fill in range(_FILLS):
            value, answerable = _filled(shape, rng), fill % 4 != 0
            asked = question if answerable else rng.choice([other for _, other, _ in every if other != question])
            evidence = Evidence("context", note.format(value), answers=(value,) * answerable, answerable=answerable)
            items.append(Prompt(_NOTES, asked, family=note, evidence=evidence))
    return items


def _with_changed_fact(item: Prompt) -> Prompt | None:
    """The passage gives another answer. None unless the answer is a name or a figure that only the passage has."""
    evidence, rng = item.evidence, random.Random(item.key)
    if not (evidence and evidence.answers):
        return None
    old = min(evidence.answers, key=len)
    if _NAME.fullmatch(old):
        new = _filled(" ".join("@" * len(old.split())), rng)
    else:
        new = re.sub(r"\d(?=\d?\b)", lambda digit: str((int(digit[0]) + rng.randint(1, 7)) % 9 + 1), old, count=1)
    context = re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", lambda _: new, evidence.context)
    if context == evidence.context or old in item.prompt:
        return None
    return replace(item, source=f"{item.source}, changed", evidence=evidence._replace(context=context, answers=(new,)))


def _with_made_up_entity(item: Prompt) -> Prompt:
    assert item.evidence
    name = _filled("@ @", random.Random(item.key))
    evidence = item.evidence._replace(entity=name, facts=())
    return replace(item, source=_MADE_UP, prompt=item.prompt.replace(item.evidence.entity, name), evidence=evidence)


def _filled(shape: str, rng: random.Random) -> str:
    def fill(mark: re.Match[str]) -> str:
        syllables: list[str] = load("evidence")["syllables"]
        return str(rng.randrange(10)) if mark[0] == "#" else "".join(rng.sample(syllables, 3)).capitalize()

    return re.sub("[#@]", fill, shape)
