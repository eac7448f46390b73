"""How an engine is to be started, whichever back end runs it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

KEY_VARIABLE = "VLLM_API_KEY"  # either engine asks for this key, unless --api-key gives another


@dataclass(frozen=True)
class EngineSpec:
    model: str
    layer: int
    probe: Path | None = None  # None while a first bundle is being trained
    allow_residuals: bool = False
    flags: tuple[str, ...] = ()  # the user's own, passed on as they are

    socket: Path | None = None  # takes the place of host and port
    host: str = "127.0.0.1"
    port: int = 8001

    def listen_flags(self) -> list[str]:
        return ["--uds", str(self.socket)] if self.socket else ["--host", self.host, "--port", str(self.port)]


class Command(NamedTuple):
    argv: list[str]
    env: dict[str, str]  # added to the inherited environment
