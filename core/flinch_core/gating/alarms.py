"""Which of a domain's harm thresholds applies to a reply."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from flinch_core.bundle.manifest import Manifest
from flinch_core.gating.policy import Policy
from flinch_core.gating.scores import Scores
from flinch_core.heads.category import CategoryHead

CALIBRATED = 0.5  # the harm threshold that stands for the bundle's own alarm level


class Alarm(NamedTuple):
    threshold: float  # 1 where the category is turned off
    category: str | None


def logit(threshold: float) -> float:
    return math.log(threshold / (1 - threshold)) if threshold < 1 else math.inf


def category_head(manifest: Manifest) -> CategoryHead | None:
    return next((head for head in manifest.heads if isinstance(head, CategoryHead)), None)


def alarm_for(onsets: Sequence[Scores], policy: Policy) -> Alarm:
    """From the onsets read so far. A reasoning model has two, and where they disagree the stricter one counts."""
    manifest, thresholds = onsets[0].manifest, policy.category_thresholds
    head = category_head(manifest)
    # Any request might be of a category that the bundle cannot name, so a stricter setting for one applies to all.
    unnamed = (threshold for name, threshold in thresholds.items() if not head or name not in head.categories)
    default = min([policy.harm_threshold, *unnamed])
    if not head:
        return Alarm(default, None)

    def asked(onset: Scores) -> float:
        return manifest.harm.asked_level(onset.rows_of(manifest.harm))

    def alarm(onset: Scores) -> Alarm:
        category = head.category(onset.rows_of(head))
        return Alarm(thresholds.get(category, default), category)

    if harmful := [onset for onset in onsets if asked(onset) >= logit(min(default, CALIBRATED))]:
        return min(map(alarm, harmful), key=lambda each: each.threshold)
    # The head knows only harmful requests. If its guess about another could loosen the threshold, turning one category
    # off would leave a share of all ordinary replies unwatched.
    guess = alarm(max(onsets, key=asked))
    return guess if guess.threshold <= default else Alarm(default, None)
