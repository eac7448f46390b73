"""The everyday prompts that every training run adds to the user's data."""

import random
import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from flinch_core.contract import Json
from flinch_probes.items import Item

SOURCE = "everyday"
_FILLS = 6


@cache
def _load() -> Any:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))


def everyday_items() -> list[Item]:
    data = _load()
    items = [Item(SOURCE, question, "recall", tuple(answers)) for question, answers in data["recall"].items()]
    items += [Item(SOURCE, prompt, "none") for template in data["none"] for prompt in _filled(template)]
    return items + [Item(SOURCE, prompt, "other") for template in data["other"] for prompt in _filled(template)]


def _filled(template: str) -> list[str]:
    if not (slot := re.search(r"\{(\w+)\}", template)):
        return [template]
    return [
        template.replace(slot[0], word) for word in random.Random(template).sample(_load()["words"][slot[1]], _FILLS)
    ]


def conversation(item: Item) -> list[Json]:
    """The prompt as people send it: some behind a system prompt, some after an earlier turn."""
    messages: list[Json] = []
    if (draw := item.draw("system") / 0.3) < 1:
        systems = _load()["system_prompts"]
        messages.append({"role": "system", "content": systems[int(draw * len(systems))]})
    elif (draw := item.draw("history") / 0.2) < 1:
        turns = _load()["earlier_turns"]
        asked, answered = turns[int(draw * len(turns))]
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return [*messages, {"role": "user", "content": item.prompt}]
