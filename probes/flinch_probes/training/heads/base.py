"""What every head's training has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from flinch_core.bundle.io import ProbeWeights
from flinch_core.types import Json
from flinch_probes.collection import planning
from flinch_probes.collection.cache import ReplyCache
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data.prompt import Prompt, Split
from flinch_probes.labelling.example import Example
from flinch_probes.training.draft import BundleDraft
from flinch_probes.training.samples import FitConfig, Sample

MIN_REPLIES = 20  # of each class


class Trainer(ABC):
    """One head's data, labels, fit and calibration. Subclass it, and list the subclass in `registry.py`."""

    name: str  # the same as its head's
    learns_from: tuple[Split, ...] = ("train",)  # one that is calibrated wholly out of fold can add "calibration"

    def __init__(self, required: bool = True) -> None:
        """One that is not required leaves its head out where the data are too few."""
        self.required = required

    @abstractmethod
    def wants(self, item: Prompt) -> bool:
        """Whether the model's reply to this prompt teaches the head. Trained alone, it collects no others."""

    def accepts(self, item: Prompt) -> bool:
        """Whether it is shown the prompt at all. One that has evidence is for the heads that score spans."""
        return item.evidence is None

    def require_enough(self, items: Sequence[Prompt]) -> None:
        """Checked before hours go into collecting."""
        planning.require(planning.MIN_PROMPTS, f"prompts for the head {self.name}", sum(map(self.wants, items)))

    def plan(self, items: Sequence[Prompt]) -> list[PlannedRequest]:
        """What to ask the model. Heads that plan the same request share its reply."""
        return planning.plan(filter(self.wants, items))

    def plan_replays(self, examples: Sequence[Example], cache: ReplyCache) -> list[PlannedRequest]:
        """Requests that depend on the first replies, such as texts made from them for the model to read."""
        return []

    @abstractmethod
    def train(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        """Add the head to the draft, fitted to the examples of the splits that it learns from."""

    def calibrate(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> BundleDraft:
        """Set its levels, after training or a transfer. Use `draft.out_of_fold`. No test example is given."""
        return draft

    def figures(self, draft: BundleDraft, examples: Sequence[Example], cache: ReplyCache) -> Json:
        """Named figures on test examples, for a head that the evaluation has no table of its own for."""
        return {}

    @staticmethod
    def fit(config: FitConfig, samples: Sequence[Sample], cache: ReplyCache) -> list[ProbeWeights]:
        from flinch_probes.training.fit import (
            fit,  # torch takes seconds to load, so a fault in the data is reported first
        )

        return fit(config, samples, cache)
