"""The heads that this Flinch can train."""

from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points

from flinch_core.bundle.manifest import Manifest
from flinch_core.errors import FlinchError
from flinch_core.heads.base import Head
from flinch_core.heads.correctness import CorrectnessHead
from flinch_core.heads.kind import KindHead
from flinch_probes.collection.planning import ANSWER_TOKENS
from flinch_probes.data.prompt import Prompt
from flinch_probes.training.heads.base import Trainer
from flinch_probes.training.heads.category import CategoryTrainer
from flinch_probes.training.heads.claims import ClaimsTrainer
from flinch_probes.training.heads.correctness import CorrectnessTrainer
from flinch_probes.training.heads.crisis import CrisisTrainer
from flinch_probes.training.heads.grounding import GroundingTrainer
from flinch_probes.training.heads.harm import HarmTrainer
from flinch_probes.training.heads.kind import KindTrainer

# Beside the correctness heads.
BUILT_IN: dict[str, type[Trainer]] = {
    "harm": HarmTrainer,
    "category": CategoryTrainer,
    "crisis": CrisisTrainer,
    "kind": KindTrainer,
    "grounding": GroundingTrainer,
    "claims": ClaimsTrainer,
}
ENTRY_POINT_GROUP = "flinch.trainers"  # another package lists its own here, each under its head's type


def for_new_bundle(items: Sequence[Prompt]) -> list[Trainer]:
    """Every built-in head that there are data for, and the operator's own."""
    general = [trainer(required=name in ("harm", "kind")) for name, trainer in BUILT_IN.items()]
    answers = [CorrectnessTrainer(kind, required=kind == "recall") for kind in ANSWER_TOKENS]
    return [*general, *answers, *map(CorrectnessTrainer, own_heads(items))]


def named(names: Iterable[str], base: Manifest, items: Sequence[Prompt]) -> list[Trainer]:
    """Those that add these heads to a bundle, or replace them in it."""
    routed = {kind for head in base.heads if isinstance(head, KindHead) for kind in head.kinds}
    known: dict[str, Trainer] = {name: trainer() for name, trainer in _by_type().items()}
    for kind in *ANSWER_TOKENS, *base.correctness, *own_heads(items):
        known.setdefault(kind, CorrectnessTrainer(kind, routed=kind in routed))
    if unknown := set(names) - known.keys():
        raise FlinchError(f"There is no head named {min(unknown)!r}. The heads are {', '.join(known)}.")
    return [trainer for name, trainer in known.items() if name in names]


def of(head: Head) -> Trainer | None:
    """None for a type that this Flinch does not know."""
    if isinstance(head, CorrectnessHead):
        return CorrectnessTrainer(head.kind, required=head.kind == "recall")
    trainer = _by_type().get(head.type)
    return trainer(required=head.required) if trainer else None


def own_heads(items: Sequence[Prompt]) -> list[str]:
    return sorted({item.own_head for item in items if item.own_head})


def _by_type() -> dict[str, type[Trainer]]:
    return BUILT_IN | {found.name: found.load() for found in entry_points(group=ENTRY_POINT_GROUP)}
