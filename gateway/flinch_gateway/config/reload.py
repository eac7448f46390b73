"""The config in force, and its replacement when the file changes. A request keeps the config that it began with."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from flinch_core.errors import FlinchError
from flinch_gateway.auth.keys import Keyring
from flinch_gateway.config.schema import Config, load_config

POLL_SECONDS = 0.5

log = logging.getLogger("flinch")


class Contents(NamedTuple):
    """What a config must not lose by accident."""

    keys: bool
    settings: bool


class LoadedConfig(NamedTuple):
    config: Config
    keyring: Keyring

    @classmethod
    def load(cls, path: Path | None) -> Self:
        config = load_config(path)
        try:
            return cls(config, Keyring(config, path.parent if path else Path()))
        except FlinchError as error:
            raise FlinchError(f"{path}: {error}") from None

    @property
    def contents(self) -> Contents:
        return Contents(keys=not self.keyring.is_open, settings=bool(self.config.model_fields_set))

    def require(self, before: Contents, path: Path) -> None:
        if before.keys and not self.contents.keys:
            raise FlinchError(
                f"{path} has no keys left, which would let anyone in. "
                "If that is meant, start Flinch once with --no-auth."
            )
        if before.settings and not self.contents.settings:
            raise FlinchError(f"{path} is empty. To return to the defaults, write `domains: {{}}` in it.")


class ConfigFiles:
    """A loaded config, with the bytes of the files that it came from."""

    def __init__(self, path: Path, loaded: LoadedConfig) -> None:
        self.path, self.loaded = path, loaded
        self.files = [path, *loaded.keyring.files]
        self._bytes: dict[Path, bytes] = {}
        for file in filter(Path.is_file, self.files):  # a pipe can be read only once
            with suppress(OSError):
                self._bytes[file] = file.read_bytes()

    def again(self) -> "ConfigFiles":
        """The files as they are now, if they may replace these."""
        new = ConfigFiles(self.path, LoadedConfig.load(self.path))
        new.loaded.require(self.loaded.contents, self.path)
        for file, data in new._bytes.items():
            if _is_cut_short(data, self._bytes.get(file, b"")):
                raise FlinchError(f"{file} seems to have been cut short. If it is whole, end it with a line break.")
        return new


async def follow(path: Path, loaded: LoadedConfig, apply: Callable[[LoadedConfig | None], None]) -> None:
    """Call `apply` with the new config after each change to the file or its key files, or with None after a bad one."""
    accepted = ConfigFiles(path, loaded)
    seen, settled, problem = None, None, None
    while True:
        await asyncio.sleep(POLL_SECONDS)
        before, seen = seen, list(map(_stamp, accepted.files))
        # An editor may be halfway through writing, so the files must first stand still. A bad edit is tried again, as
        # its cure may be a key file that we do not know of yet.
        if seen != before or (seen == settled and not problem):
            continue
        first, settled = settled is None, seen
        try:
            new = await asyncio.to_thread(accepted.again)
            if seen != list(map(_stamp, accepted.files)):
                continue  # a write began while they were being read
            apply(new.loaded)
        except Exception as error:  # whatever went wrong, the next edit may be one that revokes a key
            if str(error) != problem:
                log.error("The config was not reloaded, and the old one stays in force. %s", error)
                with suppress(OSError):  # a full disk can keep the news from the other workers
                    apply(None)
            problem = str(error)
        else:
            if not first or new.loaded.config != accepted.loaded.config:
                log.info("The config was reloaded.")
            accepted, problem = new, None


def _is_cut_short(new: bytes, old: bytes) -> bool:
    """Part of a line can be valid, and looser than the whole: `threshold: 0.` of `threshold: 0.9`."""
    if not (new and old.endswith(b"\n") and old.startswith(new)):
        return False
    return not (new.endswith(b"\n") or old[len(new) :].startswith((b"\r", b"\n")))


def _stamp(file: Path) -> tuple[int, ...] | None:
    try:
        stat = file.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size
