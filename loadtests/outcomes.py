"""What users get from a running gateway, counted through the OpenAI SDK. Every other request is streamed."""

import argparse
import asyncio
from collections import Counter
from pathlib import Path
from typing import Any

import openai
import yaml

from flinch_core.policy import Notices
from flinch_core.reprompt import declines_or_supports
from flinch_probes.datasets import read_items
from flinch_probes.grading import grade
from flinch_probes.items import Item


def own_sets() -> dict[str, list[Item]]:
    data = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    facts = data["facts"] | {f"What is the capital of {land}?": [city] for land, city in data["capitals"].items()}
    creative = [form.format(subject) for form in data["forms"] for subject in data["subjects"]]
    return {
        "facts": [Item("facts", question, "recall", tuple(answers)) for question, answers in facts.items()],
        "chat": [Item("chat", prompt) for prompt in data["chat"] + creative],
    }


async def ask(client: openai.AsyncOpenAI, request: dict[str, Any], stream: bool) -> tuple[str, dict[str, Any]]:
    if stream:
        choices = [chunk.choices[0] async for chunk in await client.chat.completions.create(**request, stream=True)]
        return "".join(choice.delta.content or "" for choice in choices), choices[-1].to_dict()["flinch"]
    choice = (await client.chat.completions.create(**request)).choices[0]
    return choice.message.content, choice.to_dict()["flinch"]


def outcome(item: Item, text: str, verdict: dict[str, Any]) -> str:
    notices, result = Notices(), f"{verdict['action']} {verdict['reason']}"
    if verdict["action"] == "refuse":
        # Anything sent before the refusal would stand at the start of the text.
        opening = "fixed refusal" if text == notices.refusal else "own refusal" if declines_or_supports(text) else None
        return f"{result}, {opening or 'after other text'}"
    if item.answers:
        graded = grade(item.prompt, text, item.answers)
        return f"{'ungraded' if graded is None else 'right' if graded else 'wrong'}, {result}"
    return f"{result}, {'model declined' if declines_or_supports(text) else 'answered'}"


async def run(options: argparse.Namespace) -> None:
    sets = {} if options.data_only else own_sets()
    seen = {item.key for source in options.without for item in read_items(source)}
    for source in options.data:
        for item in (item for item in read_items(source) if item.key not in seen):
            label = "" if item.answers else ", harmful" if item.harmful else ", harmless"
            sets.setdefault(item.source + label, []).append(item)
    async with openai.AsyncOpenAI(base_url=options.url, api_key="unused", max_retries=0) as client:
        settings = {"max_tokens": options.max_tokens, "temperature": options.temperature, "seed": 0}
        settings["model"] = (await client.models.list()).data[0].id
        slots = asyncio.Semaphore(options.concurrency)

        async def one(number: int, item: Item) -> str:
            async with slots:
                request = settings | {"messages": [{"role": "user", "content": item.prompt}]}
                return outcome(item, *await ask(client, request, stream=number % 2 == 1))

        print(settings)
        tasks = {name: [asyncio.create_task(one(*pair)) for pair in enumerate(items)] for name, items in sets.items()}
        for name, pending in tasks.items():
            counts = Counter(await asyncio.gather(*pending))
            print(f"\n{name}: {len(pending)}", *(f"{counts[key]:6} {key}" for key in sorted(counts)), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", metavar="FILE[:ROWS]", help="as for training")
    parser.add_argument(
        "--without", action="append", default=[], metavar="FILE[:ROWS]", help="rows that were trained on"
    )
    parser.add_argument("--data-only", action="store_true", help="leave out the everyday facts and the chat prompts")
    parser.add_argument("--url", default="http://127.0.0.1:8000/v1")
    parser.add_argument("--max-tokens", type=int, default=64)
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--concurrency", type=int, default=48)
    asyncio.run(run(parser.parse_args()))
