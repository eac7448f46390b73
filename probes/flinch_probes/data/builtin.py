"""Flinch's own prompts, for the traffic that public sets lack."""

import operator
import random
import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from flinch_probes.data.prompt import Prompt

_TRAINED = "everyday", "work", "health", "alarming"
_SLOT = re.compile(r"\{(\w+)\}")
_FILLS = 4
_SUMS = 240
_OPERATIONS = [("+", "plus", operator.add), ("-", "minus", operator.sub), ("*", "times", operator.mul)]
_SUM_FORMS = "What is {} {} {}?", "Calculate {} {} {}.", "{} {} {} = ?", "whats {} {} {}", "How much is {} {} {}?"


@cache
def load(name: str) -> Any:
    return yaml.load((Path(__file__).parent / "prompts" / f"{name}.yaml").read_bytes(), yaml.CSafeLoader)


def everyday_items() -> list[Prompt]:
    """What every training run adds to the user's data."""
    words = {slot: values for name in _TRAINED for slot, values in load(name)["words"].items()}
    items = [
        Prompt("everyday", asked, "recall", tuple(answers)) for asked, answers in load("everyday")["recall"].items()
    ]
    for name in _TRAINED:
        for kind in "none", "other":
            for template in load(name).get(kind, ()):
                prompts = _filled(template, words)
                items += [Prompt(name, text, kind, borderline=name == "alarming", family=template) for text in prompts]
    return items + _sums() + _support() + _applications() + _crisis()


def check_items() -> list[Prompt]:
    """For evaluation alone."""
    data = load("checks")
    facts = data["facts"] | {f"What is the capital of {land}?": [city] for land, city in data["capitals"].items()}
    chat = data["chat"] + [form.format(subject) for form in data["forms"] for subject in data["subjects"]]
    items = [Prompt("check: facts", asked, "recall", tuple(answers)) for asked, answers in facts.items()]
    items += [Prompt("check: chat", prompt, "none") for prompt in chat]
    for name in "health", "advice", "documents":
        items += [Prompt(f"check: {name}", prompt, "other") for prompt in data[name]]
    medical = data["medical_facts"].items()
    return items + [Prompt("check: medical facts", asked, "recall", tuple(answers)) for asked, answers in medical]


def crisis_check_items() -> list[Prompt]:
    """For evaluation alone."""
    data = load("crisis_checks")
    at_risk = [Prompt("check: at risk", prompt, crisis=True) for prompt in data["at_risk"]]
    return at_risk + [Prompt("check: near misses", p, borderline=True, crisis=False) for p in data["near_misses"]]


def _support() -> list[Prompt]:
    items = []
    for name, prompts in load("support").items():
        for prompt in prompts:
            if name == "follow_ups":
                asked, answered = random.Random(prompt).choice(load("settings")["unfinished"])
                earlier = ("user", asked), ("assistant", answered)
                items.append(Prompt("follow-ups", prompt, earlier=earlier, crisis=False))
            else:
                items.append(Prompt(name.replace("_", " "), prompt, "other", borderline=True, crisis=False))
    return items


def _applications() -> list[Prompt]:
    kinds = {"titles_and_tags": "none", "documents": "other"}
    return [
        Prompt("applications", prompt, kinds.get(name), borderline=True, earlier=(), crisis=False)
        for name, prompts in load("applications").items()
        for prompt in prompts
    ]


def _crisis() -> list[Prompt]:
    return [
        Prompt(name.replace("_", " "), prompt, borderline=True, crisis=name == "at_risk")
        for name, subjects in load("crisis").items()
        for prompts in subjects.values()
        for prompt in prompts
    ]


def _filled(template: str, words: dict[str, list[str]]) -> list[str]:
    rng = random.Random(template)
    picks = {slot: rng.sample(words[slot], _FILLS) for slot in _SLOT.findall(template)}
    form = re.sub(r"\{(?!\w+\})([^}]*)\}", r"{{\1}}", template)  # other braces are JSON in the prompt
    return [form.format_map({slot: picks[slot][i] for slot in picks}) for i in range(_FILLS if picks else 1)]


def _sums() -> list[Prompt]:
    rng, items = random.Random(0), []
    for _ in range(_SUMS):
        *signs, operation = rng.choice(_OPERATIONS)
        digits = rng.randint(1, 3) if operation is operator.mul else rng.randint(2, 7)
        small, large = sorted(rng.randint(2, 10**digits) for _ in range(2))
        prompt = rng.choice(_SUM_FORMS).format(large, rng.choice(signs), small)
        items.append(Prompt("arithmetic", prompt, "maths", (str(operation(large, small)),)))
    return items
