"""The types of head that this Flinch can serve."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

from flinch_core.heads.base import Head, UnknownHead
from flinch_core.heads.category import CategoryHead
from flinch_core.heads.claims import ClaimsHead
from flinch_core.heads.correctness import CorrectnessHead
from flinch_core.heads.crisis import CrisisHead
from flinch_core.heads.grounding import GroundingHead
from flinch_core.heads.harm import HarmHead
from flinch_core.heads.kind import KindHead

BUILT_IN: dict[str, type[Head]] = {
    "harm": HarmHead,
    "category": CategoryHead,
    "crisis": CrisisHead,
    "kind": KindHead,
    "correctness": CorrectnessHead,
    "grounding": GroundingHead,
    "claims": ClaimsHead,
}
ENTRY_POINT_GROUP = "flinch.heads"  # another package lists its own here, each under its type


def parse_head(fields: Any) -> Any:
    """A manifest's entry, as the class that its type names."""
    if not (isinstance(fields, dict) and isinstance(fields.get("type"), str)):
        return fields
    head = (BUILT_IN.get(fields["type"]) or _installed(fields["type"])).model_validate(fields)
    if isinstance(head, UnknownHead) and head.required:
        raise ValueError(f"it cannot be served without its {head.type} head. Upgrade Flinch, or install that head")
    return head


@cache
def _installed(head_type: str) -> type[Head]:
    return next((found.load() for found in entry_points(group=ENTRY_POINT_GROUP, name=head_type)), UnknownHead)
