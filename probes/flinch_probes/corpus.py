"""From prompts to labelled replies."""

from collections.abc import Sequence

from flinch_probes.audit.asking import Respondent
from flinch_probes.collect import Collector
from flinch_probes.examples import Example, label
from flinch_probes.judging import relabelled
from flinch_probes.recipe import Job


async def labelled(collector: Collector, what: str, jobs: Sequence[Job], judge: Respondent | None) -> list[Example]:
    examples = [label(job, collector.cache[job.request]) for job in await collector.answered(what, jobs)]
    return await relabelled(examples, collector.cache, judge) if judge else examples
