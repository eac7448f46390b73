"""A new bundle's `report.json`: its data, its figures on the test split, and the prompts that it has seen."""

from collections import Counter
from collections.abc import Container, Sequence

from flinch_core.bundle.io import Bundle
from flinch_core.types import Json
from flinch_probes import catalog
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.data.prompt import digest
from flinch_probes.evaluation.replay import ReplayedVerdict
from flinch_probes.evaluation.summary import summarised
from flinch_probes.labelling.example import Example
from flinch_probes.training.draft import BundleDraft


def inherited(base: Bundle, retrained: Container[str]) -> Json:
    """What still holds of a bundle's report once some of its heads are trained again."""
    report = catalog.read_report(base)
    test = report["test"]
    kept = {
        "answers": {name: row for name, row in test.get("answers", {}).items() if row["head"] not in retrained},
        "harm": {} if "harm" in retrained else test.get("harm", {}),
        "heads": {name: row for name, row in test.get("heads", {}).items() if name not in retrained},
    }
    return {"seen": report["seen"], "replies": report.get("replies", {}), "test": kept}


def training_report(draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache, earlier: Json | None) -> Json:
    earlier = earlier or {"seen": (), "replies": {}, "test": {}}
    tests = [example for example in examples if example.split == "test"]
    outcomes = [
        ReplayedVerdict.of(example, cache[example.job.request], draft.manifest, draft.probe) for example in tests
    ]
    figures = summarised(draft, outcomes, cache)
    seen = {*earlier["seen"], *(digest(example.job.item.prompt) for example in examples if example.split != "test")}
    return {
        "replies": Counter(earlier["replies"]) | Counter(example.source for example in examples),
        "splits": Counter(example.split for example in examples),
        "test": {name: table | earlier["test"].get(name, {}) for name, table in figures.items()},
        "seen": " ".join(sorted(seen)),
    }
