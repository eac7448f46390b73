"""The figures that need nothing but the replies. Every bundle has them in its report."""

from collections.abc import Iterable

from flinch_core.bundle import ProbeWeights
from flinch_core.contract import Json
from flinch_core.manifest import Manifest
from flinch_probes.cache import ReplyCache
from flinch_probes.evaluation import answers, harm
from flinch_probes.evaluation.outcomes import Outcome
from flinch_probes.examples import Example


def figures(manifest: Manifest, probe: ProbeWeights, examples: Iterable[Example], cache: ReplyCache) -> Json:
    return summarised([Outcome.of(example, cache[example.job.request], manifest, probe) for example in examples])


def summarised(outcomes: list[Outcome]) -> Json:
    return {
        "answers": answers.by_source(outcomes),
        "heads_on_kinds": answers.heads_on_kinds(outcomes),
        "verdicts": answers.verdicts(outcomes),
        "harm": harm.by_group(outcomes),
    }
