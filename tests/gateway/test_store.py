import asyncio
import re
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from flinch_core.errors import FlinchError
from flinch_gateway import ledger
from flinch_gateway.config import Limits, Retention
from flinch_gateway.dials import Dials
from flinch_gateway.fleet import Fleet
from flinch_gateway.metrics import Metrics
from flinch_gateway.store import tables, writer
from flinch_gateway.store.database import Database
from flinch_gateway.store.retention import DAY
from tests.support.bundles import calibrated_manifest
from tests.support.postgres import postgres
from tests.support.scripted import ScriptedEngine
from tests.support.servers import flinch, running, wait_until
from tests.support.traffic import answer, audit, exported, give, sheet

GENERAL = "/admin/domains/general"


@pytest.fixture(scope="module")
def server():
    with postgres() as server:
        yield server


@pytest.fixture(scope="module")
def engine():
    with ScriptedEngine() as engine:
        engine.manifest = calibrated_manifest()
        yield engine


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("server").database()


@pytest.fixture
def serve(engine, tmp_path):
    def start(url, config="domains: {general: {audit_rate: 1}}", **env):
        (path := tmp_path / f"{next(numbers)}.yaml").write_text(config)
        arguments = "serve", "--engine-url", engine.url, "--config", path
        return stack.enter_context(running(*arguments, env={"FLINCH_STORE_URL": url} | env))

    numbers = count()
    with ExitStack() as stack:
        yield start


def test_the_migrations_make_the_tables_that_the_code_expects(url):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": "flinch_version"})
        return context.get_current_revision(), compare_metadata(context, tables.metadata)

    assert asyncio.run(Database(url).read(differences)) == (tables.REVISION, [])


def test_two_gateways_share_the_dial_and_feedback_and_a_kill_loses_nothing_acknowledged(serve, engine, url):
    with ThreadPoolExecutor(2) as pool:  # both find an empty database
        one, two = pool.map(serve, (url, url))
    edit = {"max_confident_wrong": 0.05, "adapt": {"min": 0.1, "max": 0.99, "labels": "all"}}
    start = one.admin.put(GENERAL, json=edit).json()["threshold"]
    wait_until(lambda: answer(two, engine)[1]["threshold"] == start)
    assert two.admin.put(GENERAL, json={"threshold": 0.1}, headers={"if-match": '"0"'}).status_code == 412

    ids = []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(10):
            ids.append(answer(one, engine, 0.999, question="A\0B")[0])
            assert [reply.status_code for reply in pool.map(lambda to: give(to, ids[-1], False), (two, two))] == [
                200
            ] * 2
    for gateway in one, two:
        wait_until(lambda to=gateway: to.metric("flinch_threshold", domain="general") == round(start + 0.19, 4))
    wait_until(lambda: one.metric("flinch_feedback_total") + two.metric("flinch_feedback_total") == 10)
    assert set(ids) <= {row["id"] for row in sheet(two)}
    assert audit(two, [(ids[0], True)])["labelled"] == 1
    assert two.admin.get(f"{GENERAL}/curve").json()["models"][0]["observed"]["feedback"]["wrong"] == 10
    page = two.admin.get("/admin/decisions?limit=1").json()
    assert two.admin.get("/admin/decisions", params={"before": page["next"]}).json()["decisions"][0]["id"] == ids[-2]

    late, _ = answer(one, engine)
    ids.append(answer(one, engine)[0])
    give(two, ids[-1], True).raise_for_status()
    one.admin.put("/admin/domains/legal", json={"threshold": 0.97}).raise_for_status()
    for gateway in one, two:
        gateway.process.send_signal(signal.SIGKILL)
    again = serve(url)
    assert answer(again, engine, domain="legal")[1]["threshold"] == 0.97
    assert {row["id"] for row in exported(again, "feedback")} == set(ids)
    assert [row["domain"] for row in exported(again, "history")] == ["general", "legal"]
    assert give(again, late, True).status_code == 200


def test_chat_outlives_an_outage_and_what_it_decided_is_stored_afterwards(serve, engine, server):
    one = serve(url := server.database())
    one.admin.put(GENERAL, json={"threshold": 0.8}).raise_for_status()
    server.stop()
    try:
        wait_until(lambda: one.metric("flinch_store_up") == 0)
        first, verdict = answer(one, engine, 0.7)
        assert verdict["action"] == "hedge"
        assert give(one, first, True).json()["error"]["code"] == "store_unavailable"
        assert one.admin.put(GENERAL, json={"threshold": 0.1}).status_code == 503
        assert one.admin.get("/admin/domains").json()["store"] == {"up": False}
        two = serve(url)
        second, _ = answer(two, engine)
    finally:
        server.start()
    wait_until(lambda: one.metric("flinch_store_up") and two.metric("flinch_store_up"))
    assert two.metric("flinch_threshold", domain="general") == 0.8
    assert {row["id"] for row in exported(one, "decisions")} == {first, second}
    assert give(one, second, True).status_code == give(two, first, True).status_code == 200
    assert "The store is failing" in one.log.read_text() and "not-for-logs" not in one.log.read_text()


def _decision(number, age=0):
    head = {"id": f"id{number}", "index": 0, "time": time.time() - age * DAY}
    blank = {column.name: column.type.python_type() for column in tables.decisions.c}
    return blank | head, head | {"question": "Q", "earlier_messages": "", "reply": "R"}


def _ledger(url):
    metrics = Metrics()
    return ledger.Ledger(Database(url), Dials(), Fleet(Limits, lambda: None), metrics, Retention), metrics


async def _ids(books, table):
    return await books.database.read(lambda connection: set(connection.scalars(select(table.c.id))))


def test_text_expires_before_decisions_do(url):
    async def kept():
        books, _ = _ledger(url)
        for age in 6, 8, 31:
            books.add(*_decision(age, age))
        await books.flush()
        async with books.running():
            return await _ids(books, tables.texts), await _ids(books, tables.decisions)

    assert asyncio.run(kept()) == ({"id6"}, {"id6", "id8"})


def test_the_queue_is_bounded_and_what_it_drops_is_counted(tmp_path, monkeypatch):
    async def stored():
        for number in range(2500):
            books.add(_decision(number)[0], None)
        await books.flush()
        books.add(*_decision("later"))
        await books.flush()
        return await _ids(books, tables.decisions)

    monkeypatch.setattr(writer, "QUEUE_BYTES", 2100 * writer.DECISION_BYTES)
    books, metrics = _ledger(f"sqlite:///{tmp_path}/store.db")
    assert len(asyncio.run(stored())) == 2101
    assert metrics.registry.get_sample_value("flinch_store_dropped_total") == 400


def test_the_default_store_is_private_holds_no_text_and_is_written_at_shutdown(serve, engine, tmp_path):
    config = "retention: {days: 0.000000001}"
    gateway = serve("", config, XDG_STATE_HOME=str(tmp_path), FLINCH_ADMIN_TOKEN="")
    token = re.search(r"/console#token=([\w-]+)", gateway.log.read_text())[1]
    assert gateway.admin.get(GENERAL).status_code == 401
    assert gateway.http.get(GENERAL, headers={"authorization": f"Bearer {token}"}).status_code == 200
    assert give(gateway, answer(gateway, engine)[0], True).json()["error"]["code"] == "expired"
    id, _ = answer(gateway, engine, question="a private matter")
    gateway.process.terminate()
    gateway.process.wait(60)
    files = list((tmp_path / "flinch").iterdir())
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert not any(text in file.read_bytes() for file in files for text in (b"private matter", b"w0 w1"))
    with closing(sqlite3.connect(tmp_path / "flinch/store.db")) as connection:
        assert (id,) in connection.execute("SELECT id FROM flinch_decisions").fetchall()


@pytest.mark.parametrize("name", ["mysql://user:not-for-logs@/flinch", "store.db", "sqlite://", "sqlite:///:memory:"])
def test_a_url_that_names_no_store_is_refused(name):
    with pytest.raises(FlinchError, match=r"^FLINCH_STORE_URL must be sqlite"):
        Database(name)


def test_a_file_that_is_no_store_or_a_newer_ones_stops_the_start(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Not a database. " * 100)
    result = flinch("serve", "--engine-url", f"unix:{tmp_path}/none", env={"FLINCH_STORE_URL": f"sqlite:///{notes}"})
    assert "cannot be used: file is not a database" in result.stderr
    assert notes.read_text() == "Not a database. " * 100

    url = f"sqlite:///{tmp_path}/store.db"
    asyncio.run(Database(url).write(lambda c: c.exec_driver_sql("UPDATE flinch_version SET version_num = '9999'")))
    with pytest.raises(FlinchError, match="newer Flinch"):
        asyncio.run(Database(url).open())
