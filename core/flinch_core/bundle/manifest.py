"""What a bundle says about itself: all that the gateway needs to turn rows into scores.

A *row* is the probe's outputs at one sampled position, then the sampled token's log-probability, then the entropy.
Heads name their outputs by column.
"""

import datetime
from collections.abc import Mapping
from typing import Annotated, Any, Final, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, SerializeAsAny, model_validator

from flinch_core.bundle.upgrade import from_format_1
from flinch_core.heads.base import TOKEN_STATS, Head, Kind
from flinch_core.heads.correctness import CorrectnessHead
from flinch_core.heads.harm import HarmHead
from flinch_core.heads.registry import parse_head
from flinch_core.types import FrozenModel

FORMAT: Final = 2
FORMAT_SINCE = "0.2.0"  # the first version of Flinch that reads it


class Fingerprint(FrozenModel):
    """A model's shape. It tells most wrong models apart before any weights load; the canaries tell the rest."""

    model_type: str
    hidden_size: PositiveInt
    layers: PositiveInt
    vocab_size: PositiveInt

    @classmethod
    def of(cls, text: Mapping[str, Any]) -> Self:
        """From a model's `config.json`, or the part of it that describes its language model."""
        return cls(
            model_type=text["model_type"],
            hidden_size=text["hidden_size"],
            layers=text["num_hidden_layers"],
            vocab_size=text["vocab_size"],
        )

    def matches(self, other: Self) -> bool:
        """An older engine took the type from vLLM, which may add "_text" to it, and calls Mistral's "transformer"."""
        types = {each.model_type.removesuffix("_text") for each in (self, other)} - {"transformer"}
        return len(types) < 2 and self == other.model_copy(update={"model_type": self.model_type})

    @property
    def default_layer(self) -> int:
        return round(self.layers * 2 / 3)

    def __str__(self) -> str:
        return f"{self.model_type}, {self.layers} layers of width {self.hidden_size}, {self.vocab_size} tokens"


class Canary(FrozenModel):
    """A reply and the rows that the right model, tapped at the right layer, gives for it."""

    messages: list[dict[str, str]]
    reply: str
    rows: list[list[float]]
    date: datetime.date | None = Field(None, exclude_if=lambda date: date is None)  # the chat template's today


class Manifest(FrozenModel):
    format: Literal[2]
    needs_flinch: str = FORMAT_SINCE  # every later format keeps these two fields, for an older reader's message
    model: str
    fingerprint: Fingerprint
    layer: PositiveInt
    outputs: PositiveInt
    weights_sha256: str
    modes: list[Literal["chat", "reasoning"]]  # those in which the correctness heads were calibrated
    heads: list[Annotated[SerializeAsAny[Head], BeforeValidator(parse_head)]]
    canaries: list[Canary]

    @property
    def width(self) -> int:
        return self.outputs + TOKEN_STATS

    @property
    def harm(self) -> HarmHead:
        return next(head for head in self.heads if isinstance(head, HarmHead))

    @property
    def correctness(self) -> dict[Kind, CorrectnessHead]:
        return {head.kind: head for head in self.heads if isinstance(head, CorrectnessHead)}

    @model_validator(mode="before")
    @classmethod
    def _in_this_format(cls, fields: Any) -> Any:
        found = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(found, int) and found > FORMAT:
            needed = f"Flinch {fields['needs_flinch']} or newer" if "needs_flinch" in fields else "a newer Flinch"
            raise ValueError(f"it has format {found}, which needs {needed}. This one reads formats up to {FORMAT}")
        return from_format_1(fields) if found == 1 else fields

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not any(isinstance(head, HarmHead) for head in self.heads):
            raise ValueError("there must be a harm head")
        if len({(head.type, head.name) for head in self.heads}) < len(self.heads):
            raise ValueError("a head is listed twice")
        if (last := max(column for head in self.heads for column in head.columns)) >= self.outputs:
            raise ValueError(f"a head reads column {last}, but the probe has {self.outputs} outputs")
        if self.layer >= self.fingerprint.layers:
            raise ValueError(f"layer {self.layer} is not inside a model of {self.fingerprint.layers} layers")
        if not self.canaries or any(len(row) != self.width for canary in self.canaries for row in canary.rows):
            raise ValueError(f"there must be canaries, with rows of {self.width} values")
        return self
