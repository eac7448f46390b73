"""Who is calling, what they may ask for, and how often."""

import hashlib
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flinch_core.errors import ApiError, FlinchError
from flinch_gateway.config import Config, Key

MIN_KEY_LENGTH = 16


def digest(secret: str) -> str:
    """Keys are long and random, so a fast hash protects them as well as a slow one would."""
    return hashlib.sha256(secret.encode(errors="surrogateescape")).hexdigest()


@dataclass
class Allowance:
    """A key's use of its limits, which outlives a reload."""

    used: float = 0  # requests, draining at the key's rate
    at: float = 0
    running: int = 0


@dataclass(frozen=True)
class Caller:
    name: str | None
    domains: tuple[str, ...]
    default_domain: str
    key: Key | None = None

    def may_use(self, model: str) -> bool:
        return not self.key or self.key.models is None or model in self.key.models

    @contextmanager
    def admitted(self, allowance: Allowance) -> Iterator[None]:
        if self.key and self.key.max_concurrent and allowance.running >= self.key.max_concurrent:
            raise _too_many(f"This key may have {self.key.max_concurrent} requests running at once.", 1)
        self.spend(allowance, 1)
        allowance.running += 1
        try:
            yield
        finally:
            allowance.running -= 1

    def spend(self, allowance: Allowance, requests: int, on_credit: bool = False) -> None:
        """What is spent on credit is never refused, and delays the key's next request."""
        if self.key and (rate := self.key.requests_per_minute):
            now = time.monotonic()
            allowance.used, allowance.at = max(allowance.used - (now - allowance.at) * rate / 60, 0), now
            if (excess := allowance.used + requests - rate) > 0 and not on_credit:
                raise _too_many(f"This key may make {rate} requests a minute.", excess * 60 / rate)
            allowance.used += requests


def _too_many(message: str, seconds: float) -> ApiError:
    return ApiError(429, message, code="rate_limit_exceeded", headers={"retry-after": str(math.ceil(seconds))})


class Keyring:
    def __init__(self, config: Config, folder: Path) -> None:
        """`folder` is the config file's, which key files are relative to."""
        self.files = [folder / key.file for key in config.keys.values() if key.file]
        self.anyone = Caller(None, tuple(config.domains), config.default_domain)
        self._callers: dict[str, Caller] = {}
        for name, key in config.keys.items():
            hashed = key.sha256.lower() if key.sha256 else digest(_secret(name, key, folder))
            if twin := self._callers.get(hashed):
                raise FlinchError(f"keys.{name}: it is the same key as {twin.name}")
            self._callers[hashed] = Caller(name, *key.allowed_domains(config.default_domain), key)

    @property
    def is_open(self) -> bool:
        return not self._callers

    def identify(self, authorization: str) -> Caller:
        if self.is_open:
            return self.anyone
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() == "bearer" and (caller := self._callers.get(digest(secret.strip()))):
            return caller
        message = "The Authorization header must be `Bearer` and a valid API key."
        raise ApiError(401, message, code="invalid_api_key", headers={"www-authenticate": "Bearer"})


def _secret(name: str, key: Key, folder: Path) -> str:
    try:
        secret = (folder / key.file).read_text("utf-8-sig") if key.file else os.environ[key.env or ""]
    except KeyError:
        raise FlinchError(f"keys.{name}: the environment variable that it names is not set") from None
    except OSError as error:
        raise FlinchError(f"keys.{name}: {error.filename}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FlinchError(f"keys.{name}: {key.file} is not UTF-8 text") from None
    secret = secret.strip()
    if len(secret) < MIN_KEY_LENGTH or not (secret.isascii() and secret.isprintable()):
        raise FlinchError(
            f"keys.{name}: a key is one line of at least {MIN_KEY_LENGTH} ASCII characters. Try `flinch key`"
        )
    return secret
