"""A request that has been accepted, in the form in which it goes to an engine."""

from typing import NamedTuple

from flinch_core.contract import Json
from flinch_core.gate import Terms
from flinch_gateway.config import Limits


class Order(NamedTuple):
    path: str
    body: Json
    headers: dict[str, str]
    choices: int
    wants_usage: bool
    terms: Terms
    limits: Limits

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def stream(self) -> bool:
        return bool(self.body.get("stream"))
