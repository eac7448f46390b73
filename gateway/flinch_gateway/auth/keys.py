"""Who is calling, and what they may ask for."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from flinch_core.errors import ApiError, FlinchError
from flinch_gateway.config.schema import Config, Key

MIN_KEY_LENGTH = 16


def digest(secret: str) -> str:
    """Keys are long and random, so a fast hash protects them as well as a slow one would."""
    return hashlib.sha256(secret.encode(errors="surrogateescape")).hexdigest()


@dataclass(frozen=True)
class Caller:
    name: str | None
    domains: tuple[str, ...]
    default_domain: str
    key: Key | None = None

    def may_use(self, model: str) -> bool:
        return not self.key or self.key.models is None or model in self.key.models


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
    """Its errors quote neither `env` nor `file`, where the key itself may have been pasted."""
    try:
        secret = (folder / key.file).read_text("utf-8-sig") if key.file else os.environ[key.env or ""]
    except KeyError:
        raise FlinchError(f"keys.{name}: the environment variable that it names is not set") from None
    except OSError as error:
        raise FlinchError(f"keys.{name}: the file that it names cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FlinchError(f"keys.{name}: the file that it names is not UTF-8 text") from None
    secret = secret.strip()
    if len(secret) < MIN_KEY_LENGTH or not (secret.isascii() and secret.isprintable()):
        raise FlinchError(
            f"keys.{name}: a key is one line of at least {MIN_KEY_LENGTH} ASCII characters. Try `flinch key`"
        )
    return secret
