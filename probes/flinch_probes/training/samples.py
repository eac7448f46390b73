"""What a head is fitted to, and the settings of its fit. Importing this does not load torch."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from types import ModuleType
from typing import NamedTuple, Self

from flinch_core.errors import FlinchError
from flinch_core.gating.spans import token_ends
from flinch_core.heads.pooling import Array, mean
from flinch_core.heads.request import request_mean
from flinch_core.types import Json
from flinch_probes.collection.cache import TappedReply
from flinch_probes.labelling.example import Example
from flinch_probes.training.draft import FOLDS, BundleDraft

UNLABELLED = -1  # a token that the loss skips
USUAL_HIDDEN_SIZE = 2048  # the one that the fits' settings are stated for

# A head's own pooling, from outputs, entropies, log-weights that leave rows out, and the array library, to logits.
Pool = Callable[[Array, Array, Array, ModuleType], Array]


class Sample(NamedTuple):
    request: Json
    fold: int  # the one that does not learn from it
    target: int | Sequence[int]  # a class for the whole reply, or one for each token
    weight: float = 1


class FitConfig(NamedTuple):
    pool: Pool | None  # None where each token has a target of its own
    max_rows: int
    outputs: int
    units: int  # in each fold
    epochs: int = 3
    rate: float = 3e-4
    decay: float = 1
    dropout: float = 0.2
    row_dropout: float = 0
    noise: float = 0  # on the standardised residual

    def eased_for(self, draft: BundleDraft) -> Self:
        """A narrower residual is harder to overfit, and the full decay and noise cost it catches on left-out sets."""
        share = min(draft.manifest.fingerprint.hidden_size / USUAL_HIDDEN_SIZE, 1)
        return self._replace(decay=self.decay * share, noise=self.noise * share**0.5)


def pool_evenly(outputs: Array, entropy: Array, row_weights: Array, xp: ModuleType) -> Array:
    return mean(outputs, row_weights, xp)


def pool_request(outputs: Array, entropy: Array, row_weights: Array, xp: ModuleType) -> Array:
    return request_mean(outputs, row_weights, xp)


def sample_of(example: Example, target: int | Sequence[int], weight: float = 1) -> Sample:
    return Sample(example.job.request, example.job.item.fold(FOLDS), target, weight)


def balanced_samples(examples: Sequence[Example], targets: Sequence[int]) -> list[Sample]:
    """Small groups, such as refusals and greetings, count for more than their share."""
    groups: list[Hashable] = [(e.source, e.job.setting, target) for e, target in zip(examples, targets, strict=True)]
    weights = {group: max(size, 100) ** -0.5 for group, size in Counter(groups).items()}
    average = sum(map(weights.__getitem__, groups)) / len(groups)
    return [
        sample_of(example, int(target), weights[group] / average)
        for example, target, group in zip(examples, targets, groups, strict=True)
    ]


def token_targets(reply: TappedReply, spans: Iterable[tuple[int, int]]) -> list[int]:
    """0 for each token that overlaps one of the spans of the reply's text, and 1 for the rest."""
    if reply.chars is None:
        raise FlinchError(
            "A reply has no character offsets: its engine, or the Flinch that cached it, is too old. "
            "Collect with a new --cache."
        )
    marked, ends = {at for start, end in spans for at in range(start, end)}, token_ends(reply.chars, reply.text)
    return [
        int(marked.isdisjoint(range(start, end))) if end > start else UNLABELLED
        for start, end in zip([0, *ends], ends, strict=False)
    ]
