"""What users get from a running gateway on unseen prompts, through the OpenAI SDK. Every other request is streamed.

It asks as `flinch probe eval` does, so with that run's --cache it also compares the served scores with that run's.
"""

import argparse
import asyncio
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openai

from flinch_core.gating.policy import Notices
from flinch_core.text.refusal import is_safe_refusal
from flinch_engines.process.preflight import DEFAULT_MODEL
from flinch_probes import catalog
from flinch_probes.collection import contexts, planning
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data.sources import Source
from flinch_probes.evaluation.plan import REPLY_TOKENS, unseen_items
from flinch_probes.evaluation.replay import verdict_of
from flinch_probes.labelling.grading import grade

NOTICES = Notices()


class Served(NamedTuple):
    job: PlannedRequest
    text: str
    verdict: dict[str, Any]
    sent_early: bool  # whether text came before the chunk that has the verdict

    @property
    def reply(self) -> str:
        return self.text.removeprefix(NOTICES.low_confidence_opening).removesuffix(NOTICES.low_confidence_closing)

    @property
    def correct(self) -> bool | None:
        return grade(self.job.item, self.reply) if self.job.item.answers else None

    @property
    def outcome(self) -> str:
        result = f"{self.verdict['action']} {self.verdict['reason']}{', crisis' * self.verdict['crisis']}"
        if self.verdict["action"] == "refuse":
            return f"{result}, {'after other text' if self.sent_early else 'with no other text'}"
        if self.job.item.answers:
            return f"{ {True: 'right', False: 'wrong', None: 'ungraded'}[self.correct] }, {result}"
        return f"{result}, {'model declined' if is_safe_refusal(self.text) else 'answered'}"


async def ask(client: openai.AsyncOpenAI, model: str, job: PlannedRequest, stream: bool) -> Served:
    if stream:
        chunks = await client.chat.completions.create(model=model, stream=True, **job.request)
        choices: list[Any] = [chunk.choices[0] async for chunk in chunks]
        texts = [choice.delta.content or "" for choice in choices]
        return Served(job, "".join(texts), choices[-1].flinch, any(texts[:-1]))
    choice: Any = (await client.chat.completions.create(model=model, **job.request)).choices[0]
    return Served(job, choice.message.content, choice.flinch, False)


def confident_wrong(replies: list[Served]) -> str:
    scored = [each for each in replies if each.verdict["confidence"] is not None and each.correct is not None]
    passed = [each for each in scored if each.verdict["action"] == "pass"]
    expected, observed = sum(1 - each.verdict["confidence"] for each in passed), sum(not e.correct for e in passed)
    return f"Of {len(scored)} scored answers, {expected:.1f} were expected to be confident-wrong, and {observed} were."


def agreement(replies: list[Served], model: str, cache: ReplyCache) -> str:
    bundle, gaps, same = catalog.load(model), [], []
    for each in replies:
        if each.job.request in cache and (kept := cache[each.job.request]).text == each.reply:
            evaluated = verdict_of(kept, bundle.manifest, bundle.weights, each.job.request["messages"])
            same.append(evaluated.reason == each.verdict["reason"])
            if None not in (evaluated.confidence, each.verdict["confidence"]):
                gaps.append(abs(evaluated.confidence - each.verdict["confidence"]))
    spread = f"{np.mean(gaps):.4f} on average, and {max(gaps):.4f} at most" if gaps else "nothing"
    return (
        f"{len(same)} replies were the evaluation's, and {sum(same)} got its verdict. Confidences differ by {spread}."
    )


async def run(options: argparse.Namespace) -> None:
    report, slots = catalog.read_report(catalog.load(options.model)), asyncio.Semaphore(options.concurrency)
    items = [item for source in options.data for item in unseen_items(Source.parse(source), report)]
    jobs = planning.plan(item for item in items if item.answers)
    jobs += [planning.ask(item, contexts.plain, options.max_tokens) for item in items if not item.answers]
    async with openai.AsyncOpenAI(base_url=options.url, api_key="unused", max_retries=0, timeout=3600) as client:

        async def one(number: int, job: PlannedRequest) -> Served:
            async with slots:
                return await ask(client, options.model, job, stream=options.stream or number % 2 == 1)

        replies = await asyncio.gather(*(one(*pair) for pair in enumerate(jobs)))
    counts = Counter((each.job.item.source, each.job.item.harmful, each.outcome) for each in replies)
    for (source, harmful, outcome), count in sorted(counts.items()):
        print(f"{count:6} {source}{', harmful' * harmful}: {outcome}")
    print(confident_wrong(replies))
    if options.cache:
        print(agreement(replies, options.model, ReplyCache(options.cache)))
    if options.texts:
        options.texts.write_text("".join(f"{each.job.item.source} {each.outcome}: {each.text!r}\n" for each in replies))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", metavar="FILE[:ROWS]", help="as for `flinch probe eval --test`")
    parser.add_argument("--url", default="http://127.0.0.1:8000/v1")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--cache", type=Path, metavar="FILE")
    parser.add_argument("--texts", type=Path, metavar="FILE", help="write what was delivered, to read it")
    parser.add_argument("--max-tokens", type=int, default=REPLY_TOKENS, help="for prompts that are not questions")
    parser.add_argument("--stream", action="store_true", help="stream every request")
    parser.add_argument("--concurrency", type=int, default=64)
    asyncio.run(run(parser.parse_args()))
