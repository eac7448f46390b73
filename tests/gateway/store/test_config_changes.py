"""Between the config file and an edit, the later change wins."""

import asyncio

import pytest

from flinch_gateway.store import threshold_history
from flinch_gateway.thresholds.domains import SettingVersion, ThresholdSetting
from testing.servers import wait_until
from testing.store import Process, rows
from testing.traffic import answer

GENERAL = "/admin/domains/general"


@pytest.fixture
def write(tmp_path):
    def write(threshold, name="flinch.yaml", more=""):
        (tmp_path / name).write_text(f"domains: {{general: {{threshold: {threshold}, {more}}}}}")
        return tmp_path / name

    return write


def edit(process, threshold):
    version = process.sync().thresholds.domains["general"].edit.version + 1
    new = SettingVersion(version, ThresholdSetting(threshold=threshold))
    assert asyncio.run(process.store_sync.database.write(threshold_history.append, "general", new, "set", None))


def in_force(process):
    return process.sync().thresholds.domains["general"].setting.threshold


def changes(url):
    return [row["change"] for row in sorted(rows(url, "history"), key=lambda row: row["version"])]


def test_a_reload_replaces_an_edit_in_every_worker_and_the_history_shows_it_once(url, serve, engine, write):
    gateway = serve(url, write(0.5), "--workers", 2)
    gateway.admin.put(GENERAL, json={"threshold": 0.2}).raise_for_status()
    write(0.9)
    fresh = {"connection": "close"}  # so that requests reach both workers
    wait_until(lambda: {answer(gateway, engine, headers=fresh)[1]["threshold"] for _ in range(20)} == {0.9}, 15)
    assert gateway.admin.get(GENERAL).json()["source"] == "config"
    newest, _ = gateway.admin.get(f"{GENERAL}/history").json()["history"]
    assert (newest["change"], newest["setting"]["threshold"]) == ("config", 0.9)
    assert gateway.admin.post(f"{GENERAL}/rollback", json={"version": 1}).json()["threshold"] == 0.2


def test_only_a_change_to_the_setting_replaces_an_edit_across_a_restart(url, write):
    edit(Process(url, file := write(0.6)), 0.2)
    assert in_force(Process(url)) == in_force(Process(url, file)) == 0.2
    assert in_force(Process(url, write(0.6, more="keep_text: true"))) == 0.2
    assert changes(url) == ["set"]
    for threshold in 0.9, 0.6:  # a return to an earlier value is a change too
        process = Process(url, write(threshold))
        assert in_force(process) == threshold
        edit(process, 0.2)
    assert changes(url) == ["set", "config", "set", "config", "set"]


def test_a_first_file_replaces_an_edit_only_if_it_changes_the_default(url, write):
    edit(Process(url), 0.2)
    assert in_force(Process(url, write(0.5))) == 0.2
    assert in_force(Process(url, write(0.9))) == 0.9


def test_a_rolling_change_is_one_change(url, write):
    one, two = Process(url, write(0.5, "one.yaml")), Process(url, write(0.5, "two.yaml")).sync()
    edit(one, 0.7)
    one = Process(url, write(0.9, "one.yaml"))
    assert (in_force(one), in_force(two)) == (0.9, 0.9)  # the second must not fall back on its own older file
    edit(one, 0.8)
    two = Process(url, two.file)
    assert in_force(two) == in_force(Process(url, one.file)) == 0.8
    write(0.9, "two.yaml")
    two.reload()
    assert in_force(one) == in_force(two) == 0.8
    assert changes(url) == ["set", "config", "set"]


def test_the_file_goes_on_deciding_after_it_has_replaced_an_edit(url, write):
    edit(process := Process(url, write(0.5)), 0.2)
    for threshold in 0.9, 0.7:
        write(threshold)
        process.reload()
        assert in_force(process) == in_force(Process(url, process.file)) == threshold


def test_a_reload_replaces_an_edit_while_the_store_is_down(tmp_path, write):
    edit(process := Process(url := f"sqlite:///{tmp_path}/store.db", write(0.5)), 0.2)
    assert in_force(process) == 0.2
    moved = (tmp_path / "store.db").rename(tmp_path / "moved.db")
    assert in_force(process) == 0.2
    write(0.9)
    process.reload()
    assert in_force(process) == 0.9
    moved.rename(tmp_path / "store.db")
    assert in_force(process) == 0.9
    assert changes(url) == ["set", "config"]
