"""How the gateway was started. Unlike the config file, none of it changes while it runs."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    config: Path | None
    model: str | None
    engine_urls: tuple[str, ...] = field(repr=False)  # a URL can hold a password
    embedding_urls: tuple[str, ...] = field(repr=False)
    own_engine_key: str | None = field(default=None, repr=False)  # of the engine that the gateway starts
    no_auth: bool
    admin_token: str = field(repr=False)
    token_is_generated: bool
    log_format: str
    otlp_endpoint: str | None = field(repr=False)
    workers: int
    shared_folder: str | None  # for what several workers share
    worker: int = 0  # this process's number. The first, 0, starts the others
    first_pid: int
