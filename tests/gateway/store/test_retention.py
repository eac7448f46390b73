import asyncio
import sqlite3
from contextlib import closing

import pytest

from flinch_gateway.store import expiry, labels
from testing.servers import wait_until
from testing.store import Process, decision, ids
from testing.traffic import answer, give


@pytest.fixture
def start(url, tmp_path):
    def start(config=None, name="flinch.yaml"):
        if config:
            (tmp_path / name).write_text(config)
        return Process(url, config and tmp_path / name).sync()

    return start


def store_aged(url, *ages, **fields):
    Process(url).store(*(decision(age, age, **fields) for age in ages))


def kept(url):
    """The ages of the texts, and of the decisions."""
    return [sorted(int(id[2:]) for id in ids(url, table)) for table in ("texts", "decisions")]


def test_by_default_text_expires_before_decisions_do(url, start):
    store_aged(url, 6, 8, 31)
    start()
    assert kept(url) == [[6], [6, 8]]


def test_a_store_remembers_each_period_and_only_an_explicit_one_shortens_it(url, start):
    start("retention: {days: 400, text_days: 200}")
    store_aged(url, 1, 20, 100, 300, 401)
    for config in None, "domains:", "retention: {}", "retention: {days: 400}":
        start(config)
        assert kept(url) == [[1, 20, 100], [1, 20, 100, 300]]
    start("retention: {text_days: 7}")  # the default's value, but asked for
    assert kept(url) == [[1], [1, 20, 100, 300]]
    start("retention: {days: 30}")
    assert kept(url) == [[1], [1, 20]]


def test_the_default_for_decisions_does_not_cut_an_explicit_period_for_text(url, start):
    store_aged(url, 60, 91)
    start("retention: {text_days: 90}")
    assert kept(url) == [[60], [60]]


def test_a_replica_with_an_older_file_does_not_delete_what_a_newer_one_keeps(url, start, monkeypatch):
    monkeypatch.setattr(expiry, "PAUSE_SECONDS", 0)
    old = start("retention: {days: 30}", "old.yaml")
    new = start("retention: {days: 400}", "new.yaml")
    store_aged(url, 100)
    old.sync()
    Process(url, old.file).sync()
    assert kept(url)[1] == [100]

    new.file.write_text("retention: {days: 30}")
    new.reload()
    new.sync()
    assert kept(url)[1] == []


def test_an_older_file_may_lengthen_a_period(url, start):
    long = start("retention: {days: 400}", "long.yaml")
    start("retention: {days: 30}", "short.yaml")
    store_aged(url, 100)
    Process(url, long.file).sync()
    assert kept(url)[1] == [100]


def test_feedback_expires_when_the_store_does_not_when_this_replicas_config_says(url, serve, engine, start):
    gateway = serve(url, "retention: {days: 0.000000001}")
    id, _ = answer(gateway, engine)
    assert give(gateway, id, True).status_code == 410
    start("retention: {days: 400}")
    assert give(gateway, id, True).status_code == 200


def test_the_audit_sample_outlasts_the_default_for_text_but_not_an_explicit_period(url, start):
    start("retention: {days: 400}")
    store_aged(url, 2, 20, 31, audit=True)
    store_aged(url, 8)
    start()
    assert kept(url)[0] == [2, 20]
    start("retention: {text_days: 7}")
    assert kept(url)[0] == [2]


def test_audit_answers_that_expire_unlabelled_are_counted_for_good(url, serve):
    store_aged(url, 1, 8, 9, 31, audit=True, domain="general")
    store_aged(url, 10, domain="general")
    asyncio.run(
        Process(url).store_sync.database.write(labels.put, "audit", [{"id": "id9", "index": 0, "correct": True}])
    )
    first = serve(url, "retention: {text_days: 7}")
    assert "2 audit answers of general expired with no label" in first.log.read_text()
    for gateway in first, serve(url, None):
        assert gateway.admin.get("/admin/domains/general").json()["audit"] == {"days": 7, "expired_unlabelled": 2}
        assert gateway.metric("flinch_audit_expired_unlabelled", domain="general") == 2


def test_an_upload_says_how_many_answers_came_after_their_text_had_expired(url, serve):
    store_aged(url, 1, 2, 8, 9, audit=True, domain="general")
    gateway = serve(url, "retention: {text_days: 7}")
    sheet = "id,correct,answer\nid1,no,Rhine\nid2,no,Rhine\nid8,no,Rhine\nid9,yes,\n"
    reply = gateway.admin.post("/admin/audit", content=sheet)
    assert reply.json() == {"labelled": 4, "skipped": 0, "answers_not_kept": 1}


def test_expired_text_is_in_none_of_sqlites_files_even_if_a_reader_was_in_the_way(tmp_path):
    def readable():
        return any(b"a private matter" in file.read_bytes() for file in tmp_path.iterdir())

    async def run():
        async with process.store_sync.running():
            assert readable()
            reader.rollback()
            await asyncio.to_thread(wait_until, lambda: not readable(), 15)

    process = Process(f"sqlite:///{tmp_path}/store.db")
    process.store(decision(1, 8, "a private matter " * 1000), decision(2, 8, "a private matter"), decision(3))
    with closing(sqlite3.connect(tmp_path / "store.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM flinch_texts")
        asyncio.run(run())
