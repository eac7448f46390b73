import asyncio
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from flinch_core.errors import FlinchError
from flinch_gateway.store import tables, writer
from flinch_gateway.store.database import Database
from testing.servers import flinch, wait_until
from testing.store import Process, decision, rows
from testing.traffic import answer, audit, exported, give, sheet

GENERAL = "/admin/domains/general"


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


def test_the_queue_is_bounded_and_what_it_drops_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "QUEUE_BYTES", 2100 * writer.DECISION_BYTES)
    process = Process(url := f"sqlite:///{tmp_path}/store.db")
    process.store(*((decision(number)[0], None) for number in range(2500)))
    process.store(decision("later"))
    assert len(rows(url, "decisions")) == 2101
    assert process.metrics.registry.get_sample_value("flinch_store_dropped_total") == 400


def test_the_default_store_is_private_holds_no_text_and_is_written_at_shutdown(serve, engine, tmp_path):
    config = "retention: {days: 0.000000001}"
    gateway = serve("", config, XDG_STATE_HOME=str(tmp_path))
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


@pytest.mark.parametrize("password", ["pa@not-for-logs", "pa@not/for-logs"])
def test_a_password_that_would_be_read_as_a_host_or_a_database_is_refused_unquoted(password):
    with pytest.raises(FlinchError, match="Write it as %40") as refusal:
        Database(f"postgresql://flinch:{password}@localhost/flinch")
    assert "for-logs" not in str(refusal.value)


def test_a_file_that_is_no_store_or_a_newer_ones_stops_the_start(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Not a database. " * 100)
    result = flinch("serve", "--engine-url", f"unix:{tmp_path}/none", env={"FLINCH_STORE_URL": f"sqlite:///{notes}"})
    assert "cannot be used: file is not a database" in result.stderr
    assert notes.read_text() == "Not a database. " * 100

    url = f"sqlite:///{tmp_path}/store.db"
    asyncio.run(Database(url).write(lambda c: c.exec_driver_sql("UPDATE flinch_version SET version_num = '9999'")))
    with pytest.raises(FlinchError, match="newer Flinch"):
        asyncio.run(Database(url).open())
