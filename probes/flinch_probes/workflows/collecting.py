"""What the workflows share: their prompts, and their engine, cache and judge."""

import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

import orjson

from flinch_core.errors import FlinchError
from flinch_core.protocol.client import EngineClient
from flinch_probes import catalog
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.collector import Collector
from flinch_probes.collection.openai_client import CachedModel, ChatClient, ReplyLog
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data.builtin import everyday_items
from flinch_probes.data.load import distinct
from flinch_probes.data.prompt import Prompt, Split
from flinch_probes.data.sources import Source
from flinch_probes.labelling import corpus
from flinch_probes.labelling.example import Example
from flinch_probes.training.heads.base import Trainer

JUDGE_KEY_VARIABLE = "FLINCH_JUDGE_KEY"


@dataclass(frozen=True)
class DataOptions:
    sources: Sequence[Source]
    everyday: int | None = None  # how many of Flinch's own prompts join them. None is all
    judge_url: str | None = None
    judge_model: str | None = None  # None is the only one at that URL

    @property
    def test_sources(self) -> list[Source]:
        return [source for source in self.sources if source.is_test]

    def items(self) -> list[Prompt]:
        """Those to learn from, which leaves out the sources that are only to be measured on."""
        own = sorted(everyday_items(), key=lambda item: item.draw("sample"))[: self.everyday]
        return distinct([*(item for source in self.sources if not source.is_test for item in source.items()), *own])

    @asynccontextmanager
    async def judge(self) -> AsyncIterator[CachedModel | None]:
        if not self.judge_url:
            yield None
            return
        async with EngineClient(self.judge_url, os.environ.get(JUDGE_KEY_VARIABLE)) as client:
            server = ChatClient(client, self.judge_url, JUDGE_KEY_VARIABLE)
            with closing(ReplyLog(catalog.judge_journal())) as journal:
                yield CachedModel(server, self.judge_model or await server.only_model(), journal)


@dataclass(frozen=True)
class EngineOptions:
    model: str
    # Gives an engine that serves residuals. One that it starts taps the given layer, or its default for None.
    connect: Callable[[int | None], AbstractAsyncContextManager[EngineClient]]
    cache: Path | None = None

    @asynccontextmanager
    async def collector(self, layer: int | None = None) -> AsyncIterator[Collector]:
        """Its cache stays open after the engine has gone, for the fitting."""
        async with self.connect(layer) as engine:
            hello = await engine.handshake()
            cache = ReplyCache(self.cache or catalog.reply_cache(self.model, hello.engine, hello.layer))
            await (collector := Collector(engine, hello, cache)).require_same_model()
            yield collector


def planned(trainers: Iterable[Trainer], items: Sequence[Prompt]) -> list[PlannedRequest]:
    """Each request once, however many heads plan it."""
    jobs = (job for trainer in trainers for job in trainer.plan([*filter(trainer.accepts, items)]))
    return list({orjson.dumps(job.request): job for job in jobs}.values())


def require_labels(trainers: Iterable[Trainer], items: Sequence[Prompt], judge_url: str | None) -> None:
    """Checked before hours go into replies that nothing could label."""
    wanted = [item for trainer in trainers for item in items if item.evidence and trainer.wants(item)]
    for source in () if judge_url else dict.fromkeys(item.source for item in wanted):
        if all(item.evidence and item.evidence.needs_judge for item in wanted if item.source == source):
            raise FlinchError(f"No row of {source} has a short answer or `spans`, so it needs --judge-url.")


def shown(trainer: Trainer, examples: Iterable[Example], *splits: Split) -> list[Example]:
    """Those that the trainer accepts, from these splits if any are named."""
    return [e for e in examples if trainer.accepts(e.job.item) and (not splits or e.split in splits)]


async def collect(
    collector: Collector, trainers: Sequence[Trainer], items: Sequence[Prompt], judge: CachedModel | None
) -> list[Example]:
    examples = await corpus.labelled(collector, "Replies", planned(trainers, items), judge)
    replays = [job for trainer in trainers for job in trainer.plan_replays(shown(trainer, examples), collector.cache)]
    return examples + (await corpus.labelled(collector, "Replays", replays, None) if replays else [])
