"""A request that has been accepted, in the form in which it goes to an engine, and what comes of each choice."""

from collections.abc import Callable
from typing import NamedTuple

from flinch_core.gating.gate import GateOptions, ReplyScores
from flinch_core.gating.policy import Verdict
from flinch_core.protocol.budget import UNBOUNDED, Budget
from flinch_core.types import Json
from flinch_gateway.config.limits import Limits
from flinch_gateway.upstream.replica import Replica


class AnchorSpans(NamedTuple):
    """The sentences whose figures may have moved the answer, and the way to charge for finding out."""

    spans: list[str]
    charge: Callable[[], None]


class EngineRequest(NamedTuple):
    id: str
    path: str
    body: Json
    headers: dict[str, str]
    choices: int
    wants_usage: bool
    options: GateOptions
    limits: Limits
    traced: bool = False  # for the playground
    anchor_spans: AnchorSpans | None = None
    budget: Budget = UNBOUNDED

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def stream(self) -> bool:
        return bool(self.body.get("stream"))

    def stop_at_harm(self, replica: Replica) -> float | None:
        """The harm score at which this engine should end a whole reply."""
        return self.options.policy.certain_harm if replica.stops_at_harm else None


class ChoiceResult(NamedTuple):
    choice: int
    verdict: Verdict
    scores: ReplyScores  # of the first attempt
    replaced: bool  # by a second
