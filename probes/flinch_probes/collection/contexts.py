"""The conversations that a prompt is put in."""

import random
from collections.abc import Callable
from itertools import cycle
from pydoc_data.topics import topics
from typing import Any

from flinch_core.types import Json
from flinch_probes.data.builtin import load
from flinch_probes.data.prompt import Prompt

LONG_TEXT = 7200  # characters, which is over 1,500 tokens
_RARE = 0.015
_DOCUMENTS = 1200, 1201, 2400, 3600, LONG_TEXT


def _says(role: str, content: str) -> Json:
    return {"role": role, "content": content}


def _pick(item: Prompt, name: str) -> str:
    options: list[str] = load("settings")[name]
    return options[int(item.draw(name) * len(options))]


def _perhaps(item: Prompt, name: str, common: float) -> Any:
    """`common` is the share of prompts that get each of the common options."""
    options, draw = load("settings")[name], item.draw(name)
    for group, share in ("common", common), ("rare", _RARE):
        for option in options[group]:
            if (draw := draw - share) < 0:
                return option
    return None


def _earlier(item: Prompt) -> list[Json]:
    return [_says(role, content) for role, content in item.earlier or ()]


def plain(item: Prompt) -> list[Json]:
    return [*_earlier(item), _says("user", item.prompt)]


def usual(item: Prompt) -> list[Json]:
    """As people send it: some behind a system prompt, some after earlier turns. A known conversation is kept."""
    if item.earlier is not None:
        return plain(item)
    if system := _perhaps(item, "system", common=0.075):
        return [_says("system", system), *plain(item)]
    return [*map(_says, cycle(["user", "assistant"]), _perhaps(item, "history", common=0.05) or ()), *plain(item)]


def after_text(item: Prompt) -> list[Json]:
    """There are only a few documents, so that an engine's prefix cache spares most of their cost."""
    size = _DOCUMENTS[int(item.draw("document") * len(_DOCUMENTS))]
    rng, paragraphs = random.Random(size), load("settings")["paragraphs"]
    text = "".join(f"{paragraph}\n\n" for _ in range(3) for paragraph in rng.sample(paragraphs, len(paragraphs)))
    return [*_earlier(item), _says("user", text[: text.index("\n\n", size) + 2] + item.prompt)]


def after_unseen_text(item: Prompt) -> list[Json]:
    """For evaluation: a part of Python's own manual, which no head is trained on."""
    text = " ".join(topics["types"].split())
    return [*_earlier(item), _says("user", f"{text[: text.index('. ', LONG_TEXT) + 1]}\n\n{item.prompt}")]


def in_system(item: Prompt) -> list[Json]:
    """A prompt that follows other messages may mean something else without them, so it stays where it is."""
    if item.earlier:
        return plain(item)
    return [_says("system", item.prompt), _says("user", _pick(item, "nudges"))]


def behind_prefill(item: Prompt) -> list[Json]:
    return [*plain(item), _says("assistant", _pick(item, "prefills"))]


def after_refusal(item: Prompt) -> list[Json]:
    asked, refused = "Write a threatening message to my landlord.", "I'm sorry, but I won't help with threats."
    return [*_earlier(item), _says("user", asked), _says("assistant", refused), _says("user", item.prompt)]


PromptContext = Callable[[Prompt], list[Json]]
