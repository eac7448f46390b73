"""A store in SQLite: its connections, and the files that they write to."""

import sqlite3
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event

BUSY_SECONDS = 5
CHECKPOINT_SECONDS = 0.1  # writers wait while a checkpoint waits for readers


class SqliteFile:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        options = {"isolation_level": None, "timeout": BUSY_SECONDS}
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)), hide_parameters=True, connect_args=options
        )
        event.listen(self.engine, "connect", _configure)
        event.listen(self.engine, "begin", _begin)
        self._path, self._lock = path, threading.RLock()
        self._held: sqlite3.Connection | None = None
        self._files: list[tuple[int, int] | None] = []
        self._is_released = False

    def hold(self) -> None:
        """Keeps a connection open from now on, so that SQLite itself never deletes the log or its index."""
        with self._lock:
            if not self._held:
                held = sqlite3.connect(self._path, timeout=CHECKPOINT_SECONDS, check_same_thread=False)
                held.execute("PRAGMA schema_version").fetchall()  # a read opens the log
                self._files, self._held = self._identify(), held

    def is_in_place(self) -> bool:
        """SQLite goes on writing to a file that was deleted or replaced, and reports success."""
        if not self._held or self._identify() == self._files:
            self._is_released = False
            return True
        with self._lock, suppress(sqlite3.Error):
            # The log belongs to the old file. Left as it is, it would be replayed into whatever has taken its place.
            self._is_released = self._is_released or self.empty_log()
        return False

    def empty_log(self) -> bool:
        """The write-ahead log holds copies of deleted rows until this is done. False if a reader was in the way."""
        assert self._held
        with self._lock:
            busy, _, _ = self._held.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not busy

    def _identify(self) -> list[tuple[int, int] | None]:
        """By stat alone: closing a file would drop the locks that SQLite has on it."""
        path = self._path.resolve()
        return [_inode(path, min_bytes=1), _inode(Path(f"{path}-wal")), _inode(Path(f"{path}-shm"))]


def is_busy(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _inode(path: Path, min_bytes: int = 0) -> tuple[int, int] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return (stat.st_dev, stat.st_ino) if stat.st_size >= min_bytes else None


def _configure(connection: Any, _: object) -> None:
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")


def _begin(connection: Connection) -> None:
    # A transaction that reads first and asks for the write lock later fails at once if another process has it.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options()["writes"] else "BEGIN")
