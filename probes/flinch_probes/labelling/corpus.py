"""From prompts to labelled replies."""

from collections.abc import Sequence

from flinch_probes.collection.collector import Collector
from flinch_probes.collection.openai_client import CachedModel
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.labelling.example import Example, label
from flinch_probes.labelling.llm_judge import relabelled


async def labelled(
    collector: Collector, what: str, jobs: Sequence[PlannedRequest], judge: CachedModel | None
) -> list[Example]:
    examples = [label(job, collector.cache[job.request]) for job in await collector.answered(what, jobs)]
    return await relabelled(examples, collector.cache, judge) if judge else examples
