"""A store of revision 0001, as commit ed6e7fb wrote it."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import text

from flinch_gateway.store.retention import DAY
from testing.store import Process, connect, decision, ids, rows
from testing.traffic import answer, give

RELEASED = Path(__file__).parents[2] / "fixtures/released"
TABLES = "decisions", "texts", "feedback", "history", "adaptations", "secrets"


@pytest.fixture
def released(url):
    """Its rows, made 100 days old: past the default retention, and within that of its config."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript((RELEASED / "store.sqlite.sql").read_text("utf-8"))
    else:
        with psycopg.connect(url) as connection:
            connection.execute((RELEASED / "store.postgresql.sql").read_text("utf-8"))
    shift = time.time() - 100 * DAY - rows(url, "decisions")[0]["time"]
    with connect(url) as connection:
        for table in TABLES[:4]:
            connection.execute(text(f"UPDATE flinch_{table} SET time = time + :shift"), {"shift": shift})
    assert rows(url, "version") == [{"version_num": "0001"}]
    before = {table: rows(url, table) for table in TABLES}
    assert all(before.values())
    added = {"decisions": ("category", "crisis", "basis", "spans"), "texts": ("span_texts",)}
    return before | {table: [row | dict.fromkeys(names) for row in before[table]] for table, names in added.items()}


@pytest.mark.parametrize("config", [None, RELEASED / "flinch.yaml"], ids=["no config", "its config"])
def test_it_opens_with_every_row(url, released, serve, engine, config):
    gateway = serve(url, config)
    assert {table: rows(url, table) for table in TABLES} == released
    assert answer(gateway, engine)[1]["threshold"] == 0.7  # its edit
    assert len(gateway.admin.get("/admin/decisions").json()["decisions"]) == len(released["decisions"]) + 1
    if config:
        assert gateway.admin.get("/admin/domains/support").json()["models"][0]["adapted_labels"] == 1
    else:
        assert give(gateway, released["decisions"][0]["id"], False).status_code == 200


def test_its_rows_stay_until_a_config_sets_their_retention(url, released, tmp_path):
    def start(config):
        (tmp_path / "flinch.yaml").write_text(
            (RELEASED / "flinch.yaml").read_text().partition("retention:")[0] + config
        )
        assert Process(url, tmp_path / "flinch.yaml").sync().store_sync.up
        return {table: rows(url, table) for table in TABLES}

    for config in "", "retention: {days: 400}":
        assert start(config) == released
    assert start("retention: {text_days: 7}") == released | {"texts": []}
    assert start("retention: {days: 30}") == released | {"texts": [], "decisions": [], "feedback": []}


def test_rows_written_after_the_upgrade_get_the_default_retention(url, released):
    Process(url).store(decision("new", 31))
    with connect(url) as connection:  # as if the upgrade was 50 days ago
        connection.execute(text("UPDATE flinch_configs SET time = time - :shift"), {"shift": 50 * DAY})
    Process(url).sync()
    for table in "decisions", "texts":
        assert ids(url, table) == {row["id"] for row in released[table]}


def test_a_later_change_to_its_file_replaces_its_edit(url, released, tmp_path):
    (file := tmp_path / "flinch.yaml").write_text((RELEASED / "flinch.yaml").read_text())
    Process(url).sync()
    assert Process(url, file).sync().thresholds.domains["general"].setting.threshold == 0.7
    file.write_text(file.read_text().replace("threshold: 0.6", "threshold: 0.9"))
    assert Process(url, file).sync().thresholds.domains["general"].setting.threshold == 0.9
