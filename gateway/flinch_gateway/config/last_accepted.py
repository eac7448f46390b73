"""Remembers what a gateway's config held, so that a restart does not adopt an edit that a reload would reject."""

import hashlib
import logging
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from flinch_gateway.config.reload import Contents, LoadedConfig
from flinch_gateway.store.database import default_path

_CONTENTS = TypeAdapter(Contents)

log = logging.getLogger("flinch")


class LastAccepted:
    """A gateway is known by its config file and its store. The record is a local file, as the store may be down."""

    def __init__(self, config: Path, store_name: str) -> None:
        name = hashlib.sha256(ascii((str(config.absolute()), store_name)).encode()).hexdigest()
        self._config, self._file = config, default_path().parent / f"config-{name[:32]}.json"

    def check(self, loaded: LoadedConfig, no_auth: bool) -> None:
        try:
            before = _CONTENTS.validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            return  # a first start
        loaded.require(before._replace(keys=before.keys and not no_auth), self._config)

    def save(self, loaded: LoadedConfig) -> None:
        draft = self._file.with_suffix(".new")
        try:
            draft.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft.touch(0o600)
            draft.write_bytes(_CONTENTS.dump_json(loaded.contents))
            draft.replace(self._file)
        except OSError as error:
            log.warning("A restart will not notice a config that has lost its keys: %s. Set XDG_STATE_HOME.", error)
