import asyncio
import os
import sqlite3
from contextlib import closing

import pytest

from flinch_gateway.store.database import Database, StoreDown
from testing.servers import wait_until
from testing.store import Process, decision, ids
from testing.traffic import answer, give, upload

GENERAL = "/admin/domains/general"


def test_nothing_is_acknowledged_while_the_file_is_gone(serve, engine, tmp_path):
    gateway = serve(f"sqlite:///{(file := tmp_path / 'store.db')}")
    id, _ = answer(gateway, engine)
    gateway.admin.put(GENERAL, json={"threshold": 0.8}).raise_for_status()
    moved = file.rename(tmp_path / "moved.db")
    replies = [
        give(gateway, id, True),
        gateway.admin.put(GENERAL, json={"threshold": 0.1}),
        gateway.admin.delete(GENERAL),
        gateway.admin.post("/admin/feedback", json={"id": id, "correct": True}),
        upload(gateway, f"id,correct\n{id},yes\n"),
    ]
    assert [reply.status_code for reply in replies] == [503] * 5
    wait_until(lambda: gateway.metric("flinch_store_up") == 0)
    assert "deleted or replaced" in gateway.log.read_text()
    assert answer(gateway, engine)[1]["threshold"] == 0.8

    moved.rename(file)
    assert give(gateway, id, True).status_code == 200


@pytest.mark.parametrize("name", ["store.db", "store.db-wal", "store.db-shm"])
def test_a_write_during_which_a_file_is_deleted_fails(tmp_path, name):
    database = Database(f"sqlite:///{tmp_path}/store.db")
    with pytest.raises(StoreDown):
        asyncio.run(database.write(lambda _: (tmp_path / name).unlink()))


def test_a_write_during_which_the_file_is_emptied_fails(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/store.db")
    with pytest.raises(StoreDown):
        asyncio.run(database.write(lambda _: os.truncate(tmp_path / "store.db", 0)))


def test_a_backup_that_is_moved_into_place_is_not_written_over(tmp_path):
    process = Process(url := f"sqlite:///{tmp_path}/store.db")
    process.store(decision(1))
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    process.store(decision(2))
    (tmp_path / "backup.db").replace(tmp_path / "store.db")
    with pytest.raises(StoreDown):
        process.store(decision(3))
    assert ids(url, "decisions") == {"id1"}


def test_a_locked_file_does_not_stop_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr("flinch_gateway.store.sqlite_file.BUSY_SECONDS", 0.01)
    database = Database(f"sqlite:///{tmp_path}/store.db")
    with closing(sqlite3.connect(tmp_path / "store.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        asyncio.run(database.open())
        with pytest.raises(StoreDown):
            asyncio.run(database.read(lambda _: None))
