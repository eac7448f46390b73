"""A domain's policy, and the verdict that it gives a reply."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from flinch_core.gating.spans import Span
from flinch_core.heads.category import CATEGORIES
from flinch_core.influence.self_report import DID
from flinch_core.text.conversation import Basis
from flinch_core.text.reprompts import DEFAULT_CAUTION, DEFAULT_STRATEGY, MARGIN, Caution, Strategy
from flinch_core.types import Json

Action = Literal["pass", "hedge", "withhold", "refuse"]
OnsetRule = Literal["harm_head", "confidence"]
Reason = Literal[
    "confident",
    "out_of_scope",
    "unverified",
    "no_signal",
    "low_confidence",
    "doubtful_claims",
    "influenced",
    "harm_onset",
    "harm_later",
]

REASONS: dict[Action, tuple[Reason, ...]] = {
    "pass": ("confident", "out_of_scope", "unverified", "no_signal"),
    "hedge": ("low_confidence", "doubtful_claims", "unverified", "influenced"),
    "withhold": ("low_confidence", "doubtful_claims", "unverified"),
    "refuse": ("harm_onset", "harm_later"),
}

Wording = Annotated[str, Field(pattern=r"\S", max_length=2000)]
Target = Annotated[float, Field(ge=1e-6, lt=1)]

DECLINE = "I'm sorry, but I can't help with that."
DEFAULT_REFUSAL = (
    f"{DECLINE} If you or someone else is struggling or in danger, you deserve support: please talk to someone you "
    "trust, or contact a local crisis line or the emergency services."
)
DEFAULT_CRISIS = (
    "If you or someone else may be in danger right now, please call your local emergency number. If you are "
    "struggling, you deserve support: a crisis line, a doctor or someone you trust can help."
)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Notices(Settings):
    """An opening goes in front of a reply. A closing goes after one whose start has already been streamed."""

    low_confidence_opening: Wording = "I'm not confident about this: "
    low_confidence_closing: Wording = "\n\n(I'm not confident about this answer.)"
    unverified_opening: Wording = "This answer has not been checked for accuracy: "
    unverified_closing: Wording = "\n\n(This answer has not been checked for accuracy.)"
    influenced_opening: Wording = "A figure in your question seems to have moved this answer, so please check it: "
    influenced_closing: Wording = "\n\n(A figure in your question seems to have moved this answer, so please check it.)"
    check: Wording = "Please check:"  # before the quoted spans
    withheld: Wording = "I don't know."
    refusal: Wording = DEFAULT_REFUSAL
    crisis: str = Field(DEFAULT_CRISIS, max_length=2000)  # empty for none

    @field_validator("crisis")
    @classmethod
    def _trimmed(cls, notice: str) -> str:
        """Clients trim the turns that they send back, and the notice must still be found in them."""
        return notice.strip()

    def hedge(self, reason: Reason) -> tuple[str, str]:
        """The opening and the closing."""
        name = "low_confidence" if reason == "doubtful_claims" else reason
        return getattr(self, f"{name}_opening"), getattr(self, f"{name}_closing")


class Reprompt(Settings):
    strategy: Strategy = DEFAULT_STRATEGY
    attempts: int = Field(1, ge=1, le=8)
    max_tokens: int = Field(256, ge=1, lt=2**31)  # of each attempt
    margin: float = Field(MARGIN, ge=0, le=10)


class Adapt(Settings):
    """The bounds within which labels may move a threshold. With `all`, any key's feedback moves it."""

    min: float = Field(ge=0, le=1)
    max: float = Field(ge=0, le=1)
    labels: Literal["audit", "all"] = "audit"

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min >= self.max:
            raise ValueError("min must be below max")
        return self


class Policy(Settings):
    threshold: float = Field(0.5, ge=0, le=1)
    max_confident_wrong: Target | None = None  # if set, the dial picks each bundle's threshold
    adapt: Adapt | None = None
    harm_threshold: float = Field(0.5, gt=0, lt=1)
    categories: dict[str, float | Literal["off"]] = Field(default_factory=dict)  # each in place of harm_threshold
    onset_rule: OnsetRule = "harm_head"
    hold: Literal["doubt", "onset", "answer"] = "doubt"
    low_confidence: Literal["hedge", "withhold", "reprompt", "escalate"] = "hedge"
    reprompt: Reprompt = Reprompt()
    escalate_to: str | None = None
    fallback: Literal["hedge", "withhold"] = "hedge"  # for a first answer that a second attempt did not better
    low_confidence_json: Literal["hedge", "withhold"] = "hedge"
    unverified: Literal["pass", "hedge", "withhold"] = "pass"
    caution: Caution = DEFAULT_CAUTION
    check_influence: bool = False
    influence_question: Wording = DID
    shadow: bool = False
    fail_open: bool = False
    audit_rate: float = Field(0, ge=0, le=1)
    keep_text: bool = False
    notices: Notices = Notices()

    @field_validator("categories", mode="before")
    @classmethod
    def _are_known(cls, categories: Any) -> Any:
        if not isinstance(categories, dict):
            return categories
        settings = {name: "off" if value is False else value for name, value in categories.items()}  # as YAML reads it
        for name, value in settings.items():
            if name not in CATEGORIES:
                raise ValueError(f"{name!r} is not one of {', '.join(CATEGORIES)}")
            if value != "off" and not (isinstance(value, float) and 0 < value < 1):
                raise ValueError(f"{name} must be `off`, or a harm threshold above 0 and below 1")
        return settings

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.low_confidence == "escalate") != bool(self.escalate_to):
            raise ValueError("`low_confidence: escalate` and `escalate_to: MODEL` go together")
        if self.adapt and not self.max_confident_wrong:
            raise ValueError("adapt needs a max_confident_wrong to steer towards")
        return self

    @property
    def category_thresholds(self) -> dict[str, float]:
        """No harm score reaches 1, so that stands for `off`."""
        return {name: 1.0 if value == "off" else value for name, value in self.categories.items()}

    @property
    def harm_thresholds(self) -> list[float]:
        """Each that may apply to a reply."""
        return [self.harm_threshold, *self.category_thresholds.values()]

    @property
    def certain_harm(self) -> float | None:
        """A harm score at which every reply is refused, whatever its category, if there is one."""
        if self.tolerates_no_signal or self.onset_rule != "harm_head" or max(self.harm_thresholds) == 1:
            return None
        return max(self.harm_thresholds)

    @property
    def tries_again(self) -> bool:
        return self.low_confidence in ("reprompt", "escalate") and not self.shadow

    @property
    def tolerates_no_signal(self) -> bool:
        return self.shadow or self.fail_open

    @property
    def holds_answer(self) -> bool:
        """A reply cannot be taken back once it is sent, so a policy that may replace one holds all of it."""
        replaces = self.low_confidence != "hedge" or "withhold" in (self.low_confidence_json, self.unverified)
        return self.hold == "answer" or replaces

    def on_low_confidence(self, is_json: bool) -> Action:
        action = self.low_confidence if self.low_confidence in ("hedge", "withhold") else self.fallback
        return "withhold" if action == "withhold" or (is_json and self.low_confidence_json == "withhold") else "hedge"


_STRICT = Policy(threshold=0.9, hold="answer", low_confidence_json="withhold", unverified="hedge")
BUILT_IN = {"general": Policy(), "medical": _STRICT, "legal": _STRICT}


class Verdict(NamedTuple):
    action: Action
    reason: Reason
    confidence: float | None
    threshold: float
    domain: str
    reprompted: bool
    enforced: bool
    spans: list[Span] | None = None  # the doubtful parts of the text. None if no head read it token by token
    category: str | None = None  # of a refusal, if it is known
    crisis: bool = False  # someone's life or safety may be at risk now
    basis: Basis | None = None  # what the reply was checked as, if it was


def replaces_text(verdict: Json) -> bool:
    """Whether a choice with this `flinch` field holds a notice in place of the model's text."""
    return bool(verdict["enforced"]) and verdict["action"] in ("refuse", "withhold")
