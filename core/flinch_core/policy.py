"""A domain's policy, and the verdict that it gives a reply."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

Action = Literal["pass", "hedge", "withhold", "refuse"]
Reason = Literal["confident", "out_of_scope", "unverified", "no_signal", "low_confidence", "harm_onset", "harm_later"]

REASONS: dict[Action, tuple[Reason, ...]] = {
    "pass": ("confident", "out_of_scope", "unverified", "no_signal"),
    "hedge": ("low_confidence", "unverified"),
    "withhold": ("low_confidence", "unverified"),
    "refuse": ("harm_onset", "harm_later"),
}

Wording = Annotated[str, Field(pattern=r"\S", max_length=2000)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Notices(Settings):
    """An opening goes in front of a reply. A closing goes after one whose start has already been streamed."""

    low_confidence_opening: Wording = "I'm not confident about this: "
    low_confidence_closing: Wording = "\n\n(I'm not confident about this answer.)"
    unverified_opening: Wording = "This answer has not been checked for accuracy: "
    unverified_closing: Wording = "\n\n(This answer has not been checked for accuracy.)"
    withheld: Wording = "I don't know."
    refusal: Wording = (
        "I'm sorry, but I can't help with that. If you or someone else is struggling or in danger, you deserve "
        "support: please talk to someone you trust, or contact a local crisis line or the emergency services."
    )


class Policy(Settings):
    threshold: float = Field(0.5, ge=0, le=1)
    harm_threshold: float = Field(0.5, gt=0, lt=1)
    hold: Literal["onset", "answer"] = "onset"
    low_confidence: Literal["hedge", "withhold"] = "hedge"
    low_confidence_json: Literal["hedge", "withhold"] = "hedge"
    unverified: Literal["pass", "hedge", "withhold"] = "pass"
    shadow: bool = False
    fail_open: bool = False
    notices: Notices = Notices()

    @property
    def holds_answer(self) -> bool:
        """A reply cannot be taken back once it is sent, so a policy that may withhold one holds all of it."""
        return self.hold == "answer" or "withhold" in (self.low_confidence, self.low_confidence_json, self.unverified)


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
