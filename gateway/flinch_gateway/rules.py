"""The config in force, and its replacement when the file changes. A request keeps the rules that it began with."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

from flinch_core.errors import FlinchError
from flinch_gateway.access import Keyring
from flinch_gateway.config import Config, load_config

POLL_SECONDS = 0.5

log = logging.getLogger("flinch")


class Rules(NamedTuple):
    config: Config
    keyring: Keyring

    @classmethod
    def load(cls, path: Path | None) -> Self:
        config = load_config(path)
        try:
            return cls(config, Keyring(config, path.parent if path else Path()))
        except FlinchError as error:
            raise FlinchError(f"{path}: {error}") from None


async def follow(path: Path, rules: Rules, apply: Callable[[Rules | None], None]) -> None:
    """Call `apply` with the new rules after each change to the file or its key files, or with None after a bad one."""
    seen, settled, problem = None, None, None
    while True:
        await asyncio.sleep(POLL_SECONDS)
        before, seen = seen, [_stamp(file) for file in (path, *rules.keyring.files)]
        # An editor may be halfway through writing, so the files must first stand still. A bad edit is tried again, as
        # its cure may be a key file that we do not know of yet.
        if seen != before or (seen == settled and not problem):
            continue
        first, settled = settled is None, seen
        try:
            new = await asyncio.to_thread(_reload, path, rules)
        except Exception as error:  # whatever went wrong, the next edit may be one that revokes a key
            if str(error) != problem:
                log.error("The config was not reloaded, and the old one stays in force. %s", error)
            problem = str(error)
            apply(None)
        else:
            if not first or new.config != rules.config:
                log.info("The config was reloaded.")
            rules, problem = new, None
            apply(rules)


def _reload(path: Path, old: Rules) -> Rules:
    new = Rules.load(path)
    if new.keyring.is_open and not old.keyring.is_open:
        raise FlinchError(f"{path} has no keys left, which would let anyone in. If that is meant, restart Flinch.")
    if new.config == Config() != old.config and not path.read_bytes().strip():
        raise FlinchError(f"{path} is empty. To return to the defaults, write `domains:` in it.")
    return new


def _stamp(file: Path) -> tuple[int, ...] | None:
    try:
        stat = file.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns, stat.st_size
