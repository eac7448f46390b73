"""A request that has been accepted, in the form in which it goes to an engine, and what comes of each choice."""

from collections.abc import Callable
from typing import NamedTuple

from flinch_core.gating.gate import Reading, Terms
from flinch_core.gating.policy import Verdict
from flinch_core.protocol.budget import UNBOUNDED, Budget
from flinch_core.types import Json
from flinch_gateway.config.limits import Limits


class Hearsay(NamedTuple):
    """The sentences whose figures may have moved the answer, and the way to charge for finding out."""

    spans: list[str]
    charge: Callable[[], None]


class Order(NamedTuple):
    id: str
    path: str
    body: Json
    headers: dict[str, str]
    choices: int
    wants_usage: bool
    terms: Terms
    limits: Limits
    traced: bool = False  # for the playground
    hearsay: Hearsay | None = None
    budget: Budget = UNBOUNDED

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def stream(self) -> bool:
        return bool(self.body.get("stream"))


class Outcome(NamedTuple):
    choice: int
    verdict: Verdict
    reading: Reading  # of the first attempt
    replaced: bool  # by a second
