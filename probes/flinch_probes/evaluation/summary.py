"""The figures that need nothing but the replies. Every bundle has them in its report."""

from collections.abc import Sequence

from flinch_core.types import Json
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.evaluation import answers, harm
from flinch_probes.evaluation.replay import ReplayedVerdict
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.heads import registry


def summarised(draft: BundleDraft, outcomes: Sequence[ReplayedVerdict], cache: ReplyCache) -> Json:
    examples, trainers = [outcome.example for outcome in outcomes], filter(None, map(registry.of, draft.manifest.heads))
    outcomes = [outcome for outcome in outcomes if not outcome.example.job.item.evidence]
    return {
        "answers": answers.by_source(outcomes),
        "heads_on_kinds": answers.heads_on_kinds(outcomes),
        "verdicts": answers.verdicts(outcomes),
        "harm": harm.by_group(outcomes),
        "heads": {
            trainer.name: own
            for trainer in trainers
            if (own := trainer.figures(draft, [e for e in examples if trainer.accepts(e.job.item)], cache))
        },
    }
