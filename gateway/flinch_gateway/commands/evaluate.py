"""`flinch probe eval`: a bundle's figures on prompts that it has not seen, as HTML and JSON."""

import argparse
import asyncio
import json
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from flinch_core.bundle import Bundle
from flinch_core.contract import Json
from flinch_core.errors import FlinchError
from flinch_gateway.commands.collecting import collector_for, judge_for, read_sources, with_everyday
from flinch_gateway.commands.show import print_tables
from flinch_probes import catalog, corpus, publish, recipe
from flinch_probes.datasets import distinct
from flinch_probes.evaluation import plan
from flinch_probes.evaluation.outcomes import Outcome
from flinch_probes.evaluation.summary import summarised
from flinch_probes.recipe import Job


def run(options: argparse.Namespace) -> None:
    bundle = Bundle.load(options.probe or catalog.find_bundle(options.model))
    report, sources = catalog.read_report(bundle), read_sources(options)
    items = with_everyday([source for source in sources if source.role != "test"], options.everyday)
    recipe.require(recipe.MIN_PROMPTS, "factual questions under --data, for the published recipe", recipe.facts(items))
    tests = distinct(item for source in sources if source.role == "test" for item in plan.unseen_items(source, report))
    jobs = recipe.plan(plan.needed_items(items, tests, report)) + plan.test_jobs(tests, options.long, options.unusual)
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        figures, test = asyncio.run(_evaluate(options, bundle, jobs))
        _save(options.out, figures, test)
    except OSError as error:
        raise FlinchError(f"{error.filename or options.out}: {error.strerror}") from None
    print_tables(figures)
    print(f"\nThe report is {options.out / 'evaluation.html'}")


async def _evaluate(options: argparse.Namespace, bundle: Bundle, jobs: Sequence[Job]) -> tuple[Json, list[Outcome]]:
    from flinch_probes.evaluation import baselines, layers, strategies  # these load torch

    manifest = bundle.manifest
    async with judge_for(options) as judge, collector_for(options, manifest.layer) as collector:
        await publish.require_own_engine(bundle, collector)
        examples = await corpus.labelled(collector, "Replies", jobs, judge)
        turned = await corpus.with_turns(collector, [e for e in examples if e.split == "test"], options.unusual)
        calibration, test = (
            [Outcome.of(example, collector.cache[example.job.request], manifest, bundle.weights) for example in split]
            for split in ([example for example in examples if example.split == "calibration"], turned)
        )
        figures = {"model": options.model, "bundle": bundle.hash, "layer": manifest.layer}
        figures |= {"engine": collector.hello.engine, "judge": judge and judge.name, **summarised(test)}
        asked = await baselines.by_asking(collector, test, options.asked)
        figures["strategies"] = await strategies.compare(collector, bundle, calibration, test, options.strategies)
        figures["cautions"] = await strategies.cautions(collector, bundle, calibration, options.cautions)
    with closing(collector.cache) as cache:
        published = baselines.Baselines([example for example in examples if example.split == "train"], cache)
        figures |= {"baselines": published.answers(calibration, test) | asked, "monitors": published.harm(test)}
        return figures | {"layers": layers.sweep(options.model, examples, cache, options.sweep)}, test


def _save(folder: Path, figures: Json, test: Sequence[Outcome]) -> None:
    from flinch_probes.evaluation.report import report

    (folder / "evaluation.json").write_text(json.dumps(figures) + "\n", encoding="utf-8")
    (folder / "evaluation.html").write_text(report(figures), encoding="utf-8")
    scored = (
        {"set": outcome.example.source, "confidence": outcome.verdict.confidence, "correct": outcome.example.correct}
        for outcome in test
        if outcome.verdict.confidence is not None and outcome.example.correct is not None
    )
    (folder / "answers.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in scored), encoding="utf-8")
