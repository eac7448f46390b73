"""Hands the config that the first process has accepted to the other workers, which never read the file."""

import mmap
import os
import pickle
import tempfile
from typing import NamedTuple, Self

from flinch_gateway.config.reload import LoadedConfig
from flinch_gateway.pipeline.strip_notices import NoticeRemover

_HEADER_BYTES = 8


class Snapshot(NamedTuple):
    """All that a worker needs of the configs so far."""

    loaded: LoadedConfig
    config_valid: bool
    without_notices: NoticeRemover


class SharedConfig:
    """A file with no name, to which snapshots are appended. Its header is the offset of the latest.

    The header moves only once a snapshot is whole, so a reader needs no lock. It is mapped into memory, so a worker can
    afford to look at it before every request.
    """

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._latest = memoryview(mmap.mmap(descriptor, _HEADER_BYTES)).cast("Q")
        self._last_read = 0

    @classmethod
    def create(cls) -> Self:
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(bytes(_HEADER_BYTES))
            return cls(os.dup(file.fileno()))

    def publish(self, snapshot: Snapshot) -> None:
        with open(self.descriptor, "ab", closefd=False) as file:
            offset = file.tell()
            pickle.dump(snapshot, file)
        self._latest[0] = offset

    @property
    def has_changed(self) -> bool:
        return self._latest[0] != self._last_read

    def read(self) -> Snapshot:
        offset = self._latest[0]
        snapshot: Snapshot = pickle.loads(os.pread(self.descriptor, os.fstat(self.descriptor).st_size - offset, offset))
        self._last_read = offset
        return snapshot
