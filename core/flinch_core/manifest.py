"""What a bundle says about itself: all that the gateway needs to turn rows into scores.

A *row* is the probe's outputs at one sampled position, then the sampled token's log-probability, then the entropy.
Heads name their outputs by column.
"""

from collections.abc import Mapping
from typing import Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

FORMAT: Final = 1
TOKEN_STATS = 2  # the columns that follow the probe's own
ONSET_ROWS = 6  # the last prompt token, and the states that have seen each of the first five tokens

KINDS = "recall", "maths", "choice", "other", "none"
Kind = str  # one of those, or the name of an operator's own head
Feature = Literal["bias", "pooled", "mean_logprob", "mean_entropy", "peak_entropy", "log_length"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Fingerprint(Record):
    """A model's shape. It tells most wrong models apart before any weights load; the canaries tell the rest."""

    model_type: str
    hidden_size: PositiveInt
    layers: PositiveInt
    vocab_size: PositiveInt

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """From a model's `config.json`."""
        text = config.get("text_config") or config
        return cls(
            model_type=text["model_type"],
            hidden_size=text["hidden_size"],
            layers=text["num_hidden_layers"],
            vocab_size=text["vocab_size"],
        )

    @property
    def default_layer(self) -> int:
        return round(self.layers * 2 / 3)

    def __str__(self) -> str:
        return f"{self.model_type}, {self.layers} layers of width {self.hidden_size}, {self.vocab_size} tokens"


class HarmHead(Record):
    """Both scores are logits, shifted in training so that zero is the calibrated alarm level."""

    value: NonNegativeInt
    weight: NonNegativeInt
    later: NonNegativeInt
    window: PositiveInt


class KindHead(Record):
    values: dict[Kind, NonNegativeInt]
    weight: NonNegativeInt


class CalibrationTable(Record):
    """Entry i counts the calibration answers whose confidence reached i / 100, and the wrong ones among them."""

    passed: list[NonNegativeInt]
    wrong: list[NonNegativeInt]


class CorrectnessHead(Record):
    value: NonNegativeInt
    weight: NonNegativeInt
    span: PositiveInt  # the rows that are pooled: as many as the training replies had
    longest: PositiveInt  # a reply with more tokens is mostly unread by this head, so it is never called confident
    patience: PositiveFloat | None = None  # a row's weight falls by e for each this much entropy before it
    coefficients: dict[Feature, float]  # of the logistic model that gives the confidence
    skilled: bool
    table: CalibrationTable


class Canary(Record):
    """A reply and the rows that the right model, tapped at the right layer, gives for it."""

    messages: list[dict[str, str]]
    reply: str
    rows: list[list[float]]


class Manifest(Record):
    format: Literal[1]
    model: str
    fingerprint: Fingerprint
    layer: PositiveInt
    outputs: PositiveInt
    weights_sha256: str
    modes: list[Literal["chat", "reasoning"]]  # those in which the correctness heads were calibrated
    harm: HarmHead
    kind: KindHead
    correctness: dict[Kind, CorrectnessHead]
    canaries: list[Canary]

    @property
    def width(self) -> int:
        return self.outputs + TOKEN_STATS

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        columns = [self.harm.value, self.harm.weight, self.harm.later, self.kind.weight, *self.kind.values.values()]
        columns += [column for head in self.correctness.values() for column in (head.value, head.weight)]
        if max(columns) >= self.outputs:
            raise ValueError(f"a head reads column {max(columns)}, but the probe has {self.outputs} outputs")
        if self.layer >= self.fingerprint.layers:
            raise ValueError(f"layer {self.layer} is not inside a model of {self.fingerprint.layers} layers")
        if not self.canaries or any(len(row) != self.width for canary in self.canaries for row in canary.rows):
            raise ValueError(f"there must be canaries, with rows of {self.width} values")
        return self
