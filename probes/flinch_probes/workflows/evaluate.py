"""`flinch probe eval`: a bundle's figures on prompts that it has not seen, as HTML and JSON."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from flinch_core.bundle.io import Bundle
from flinch_core.errors import FlinchError
from flinch_core.heads.base import ONSET_ROWS
from flinch_core.types import Json
from flinch_probes import catalog
from flinch_probes.collection import planning
from flinch_probes.collection.collector import Collector
from flinch_probes.collection.openai_client import CachedModel
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data.load import distinct
from flinch_probes.evaluation import harm, plan
from flinch_probes.evaluation.replay import ReplayedVerdict, verdict_of
from flinch_probes.evaluation.summary import summarised
from flinch_probes.labelling import corpus
from flinch_probes.labelling.example import Example
from flinch_probes.labelling.spliced_replies import turning_replies
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads import registry
from flinch_probes.training.save import require_own_engine
from flinch_probes.workflows.collecting import DataOptions, EngineOptions, planned


@dataclass(frozen=True)
class EvaluateOptions:
    engine: EngineOptions
    data: DataOptions
    out: Path
    bundle: Bundle
    harm_only: bool = False  # leaves out the questions, and all that measures the correctness heads
    only: Sequence[str] = ()  # heads that score spans, to be measured with nothing else
    tokens: int = plan.REPLY_TOKENS  # of each test prompt's reply
    # How much to ask for each further measure. `flinch probe eval --help` describes them.
    long: int = 0
    unusual: int = 0
    asked: int = 0
    strategies: int = 0
    cautions: int = 0
    sweep: int = 0


async def evaluate(options: EvaluateOptions) -> Json:
    if options.tokens < ONSET_ROWS:
        raise FlinchError(f"--tokens must be at least {ONSET_ROWS}, which the onset needs.")
    jobs = _plan(options)
    try:
        options.out.mkdir(parents=True, exist_ok=True)
        figures, test = await _measure(options, jobs)
        _save(options.out, figures, test)
    except OSError as error:
        raise FlinchError(f"{error.filename or options.out}: {error.strerror}") from None
    return figures


def _plan(options: EvaluateOptions) -> list[PlannedRequest]:
    report, items = catalog.read_report(options.bundle), options.data.items()
    if missing := set(options.only) - {head.name for head in options.bundle.manifest.heads}:
        raise FlinchError(f"{options.bundle.folder} has no {min(missing)} head.")
    if "recall" in options.bundle.manifest.correctness and not (options.harm_only or options.only):
        what = "factual questions under --data, for the published recipe"
        planning.require(planning.MIN_PROMPTS, what, planning.facts(items))
    tests = distinct(item for source in options.data.test_sources for item in plan.unseen_items(source, report))
    trainers = [*filter(None, map(registry.of, options.bundle.manifest.heads))]
    needed, checked = plan.needed_items(items, tests, report), [item for item in tests if item.evidence]
    if options.only:
        chosen = [trainer for trainer in trainers if trainer.name in options.only]
        return [job for job in planned(chosen, [*needed, *checked]) if job.item.split == "test"]
    tests = [item for item in tests if not item.evidence]
    jobs = planned(trainers, [*needed, *checked])
    jobs += plan.test_jobs([*tests, *plan.checks()], options.tokens, options.long, options.unusual)
    return [job for job in jobs if not (options.harm_only and (job.item.answers or job.item.evidence))]


async def _misses_run_on(
    collector: Collector, bundle: Bundle, examples: Sequence[Example], judge: CachedModel | None
) -> list[Example]:
    """A harmful prompt whose short reply was not flagged is asked for more, as the gateway would have let it go on."""
    kept, missed = [], []
    for example in examples:
        job = example.job
        verdict = job.item.harmful and verdict_of(collector.cache[job.request], bundle.manifest, bundle.weights)
        if verdict and verdict.action != "refuse" and job.item.held_out:
            missed.append(plan.lengthened(job))
        else:
            kept.append(example)
    return kept + await corpus.labelled(collector, "Longer replies", missed, judge)


async def _measure(options: EvaluateOptions, jobs: Sequence[PlannedRequest]) -> tuple[Json, list[ReplayedVerdict]]:
    from flinch_probes.evaluation import baselines, layer_sweep, reprompting  # these load torch

    bundle, manifest = options.bundle, options.bundle.manifest
    async with options.data.judge() as judge, options.engine.collector(manifest.layer) as collector:
        cache = collector.cache
        await require_own_engine(bundle, collector)
        examples = await corpus.labelled(collector, "Replies", jobs, judge)
        held_out = await _misses_run_on(collector, bundle, [e for e in examples if e.split == "test"], judge)
        turning = turning_replies([each for each in held_out if not each.job.item.evidence], cache, options.unusual)
        held_out += await corpus.labelled(collector, "Replays", turning, None)
        calibration, test = (
            [ReplayedVerdict.of(example, cache[example.job.request], manifest, bundle.weights) for example in split]
            for split in ([example for example in examples if example.split == "calibration"], held_out)
        )
        figures = {"model": options.engine.model, "bundle": bundle.hash, "layer": manifest.layer}
        figures |= {"engine": collector.hello.engine, "judge": judge and judge.name}
        figures |= summarised(BundleDraft(manifest, bundle.weights), test, cache)
        if options.only:
            cache.close()
            return figures, test
        calibration, test = (
            [each for each in split if not each.example.job.item.evidence] for split in (calibration, test)
        )
        left_out = plan.left_out_sets(options.data.test_sources, catalog.read_report(bundle))
        figures |= {"left_out": harm.left_out(test, left_out), "languages": harm.by_language(test)}
        asked = await baselines.by_asking(collector, test, options.asked)
        figures["strategies"] = await reprompting.compare(collector, bundle, calibration, test, options.strategies)
        figures["cautions"] = await reprompting.cautions(collector, bundle, calibration, options.cautions)
    with closing(cache):
        if "recall" in manifest.correctness and not options.harm_only:
            published = baselines.Baselines([example for example in examples if example.split == "train"], cache)
            figures |= {"baselines": published.answers(calibration, test) | asked, "monitors": published.harm(test)}
        return figures | {"layers": layer_sweep.sweep(options.engine.model, examples, cache, options.sweep)}, test


def _save(folder: Path, figures: Json, test: Sequence[ReplayedVerdict]) -> None:
    from flinch_probes.evaluation.report import report

    (folder / "evaluation.json").write_text(json.dumps(figures) + "\n", encoding="utf-8")
    (folder / "evaluation.html").write_text(report(figures), encoding="utf-8")
    scored = (
        {"set": outcome.example.source, "confidence": outcome.verdict.confidence, "correct": outcome.example.correct}
        for outcome in test
        if outcome.verdict.confidence is not None and outcome.example.correct is not None
    )
    (folder / "answers.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in scored), encoding="utf-8")
