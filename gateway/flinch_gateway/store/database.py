"""The connection to the store. Its work runs in threads, so a slow or dead database never holds up a reply."""

import asyncio
import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from sqlalchemy import URL, Connection, Executable, Table, create_engine, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from flinch_core.errors import ApiError, FlinchError
from flinch_core.types import Json
from flinch_gateway.store.sqlite_file import SqliteFile, is_busy
from flinch_gateway.store.tables import REVISION

URL_VARIABLE = "FLINCH_STORE_URL"
WAIT_SECONDS = 10

_POSTGRESQL = {"connect_timeout": "3", "keepalives_idle": "10", "tcp_user_timeout": "15000"}
_LOCK_KEY = int.from_bytes(b"flinch")


class StoreDown(ApiError):
    def __init__(self, cause: str) -> None:
        message = "The store did not answer, so this may not have been done. Try again."
        super().__init__(503, message, code="store_unavailable", headers={"retry-after": "5"})
        self.cause = cause  # for the log alone, as it can name the database's host


class StoreBusy(StoreDown):
    """Another process holds its lock."""


class BoundedLock(asyncio.Lock):
    """Requests must not queue without end behind a store that hangs."""

    async def __aenter__(self) -> None:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self.acquire()
        except TimeoutError:
            raise StoreBusy(f"busy for {WAIT_SECONDS} seconds") from None


def default_path() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "flinch/store.db"


def insert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """One that has ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def lock(connection: Connection) -> None:
    """Replicas take turns from here to the end of the transaction, as all of SQLite's writers do."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _LOCK_KEY})


def records(connection: Connection, query: Executable) -> list[Json]:
    """The names are made plain, as orjson refuses SQLAlchemy's subclass of str."""
    result = connection.execute(query)
    names = ["".join(name) for name in result.keys()]  # noqa: SIM118
    return [dict(zip(names, row, strict=True)) for row in result]


class Database:
    def __init__(self, url: str | None) -> None:
        self._file: SqliteFile | None = None
        try:
            parsed = make_url(url) if url else URL.create("sqlite", database=str(default_path()))
        except (ArgumentError, ValueError):
            parsed = URL.create("unknown")
        if parsed.get_backend_name() in ("postgresql", "postgres"):
            if "@" in f"{parsed.host}{parsed.database}":  # both are logged
                raise FlinchError(f"{URL_VARIABLE} has an @ in its password. Write it as %40.")
            parsed = parsed.set(drivername="postgresql+psycopg", query=_POSTGRESQL | dict(parsed.query))
            self.name = f"PostgreSQL database {parsed.database or ''}".strip()
            self._engine = create_engine(parsed, hide_parameters=True, pool_pre_ping=True, pool_timeout=WAIT_SECONDS)
        elif parsed.get_backend_name() == "sqlite" and parsed.database and parsed.database != ":memory:":
            path = Path(parsed.database).expanduser().absolute()
            self._file = _sqlite(path)
            self.name, self._engine = str(path), self._file.engine
        else:
            raise FlinchError(f"{URL_VARIABLE} must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE.")
        self._migrated = False
        self._threads = anyio.CapacityLimiter(4)

    async def open(self) -> None:
        """A server that is down may come back. A file that is no database will not mend itself."""
        try:
            # A large file can take minutes to migrate.
            await self._in_thread(
                lambda: self._transact(lambda _: None, (), False), None if self._file else WAIT_SECONDS
            )
        except StoreDown as error:
            if self._file and not isinstance(error, StoreBusy):
                raise FlinchError(f"The store, {self.name}, cannot be used: {error.cause}") from None

    async def read[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await self._in_thread(lambda: self._transact(work, arguments, writes=False), WAIT_SECONDS)

    async def write[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """One transaction, which is on disk when this returns."""
        return await self._in_thread(lambda: self._transact(work, arguments, writes=True), WAIT_SECONDS)

    async def erase_deleted(self) -> bool:
        """Leaves no copy of a deleted row in SQLite's files. False if it must be tried again."""
        return await self._in_thread(self._file.empty_log, WAIT_SECONDS) if self._file else True

    async def _in_thread[Result](self, work: Callable[[], Result], seconds: float | None) -> Result:
        try:
            with anyio.fail_after(seconds):
                return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._threads)
        except TimeoutError:
            raise StoreDown(f"no answer in {seconds} seconds") from None
        except (SQLAlchemyError, sqlite3.Error) as error:
            self._migrated = False  # what comes back may be an empty database
            cause = getattr(error, "orig", error)
            raise (StoreBusy if is_busy(cause) else StoreDown)(str(cause).partition("\n")[0]) from None

    def _transact[Result](self, work: Callable[..., Result], arguments: tuple[Any, ...], writes: bool) -> Result:
        self._require_file()
        if not self._migrated:
            self._migrate()
        with self._engine.connect().execution_options(writes=writes) as connection, connection.begin():
            result = work(connection, *arguments)
        self._require_file()
        return result

    def _require_file(self) -> None:
        if self._file and not self._file.is_in_place():
            raise StoreDown(f"{self.name} or its log was deleted or replaced. Put it back, or restart Flinch")

    def _migrate(self) -> None:
        with self._engine.connect().execution_options(writes=True) as connection, connection.begin():
            lock(connection)  # replicas may start together
            exists = inspect(connection).has_table("flinch_version")
            found = connection.scalar(text("SELECT version_num FROM flinch_version")) if exists else None
            if found and found > REVISION:
                raise FlinchError(f"The store, {self.name}, was written by a newer Flinch. Upgrade this one.")
            if found != REVISION:
                _upgrade(connection)
        if self._file:
            self._file.hold()
        self._migrated = True


def _upgrade(connection: Connection) -> None:
    from alembic import command, config  # slow to load, and most starts have nothing to migrate

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(settings, "head")


def _sqlite(path: Path) -> SqliteFile:
    try:
        return SqliteFile(path)
    except OSError as error:
        raise FlinchError(f"The store, {path}, cannot be made: {error.strerror}. Set {URL_VARIABLE}.") from None
