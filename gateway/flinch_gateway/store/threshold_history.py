"""Queries on the dial: its history, whose last entry for a domain is in force, and where adaptation has taken it."""

import time
from collections.abc import Iterable, Mapping

from sqlalchemy import Connection, func, select, update

from flinch_core.gating.policy import BUILT_IN
from flinch_core.types import Json
from flinch_gateway.store import configs
from flinch_gateway.store.database import insert, records
from flinch_gateway.store.labels import Label
from flinch_gateway.store.tables import adaptations, history
from flinch_gateway.thresholds.domains import Adaptation, DomainThreshold, SettingVersion, ThresholdSetting

HISTORY_PAGE = 200

InForce = dict[str, SettingVersion]
Adapted = dict[tuple[str, str], dict[str, Adaptation]]  # by domain and stamp, and then by bundle


def versions(connection: Connection) -> dict[str, int]:
    query = select(history.c.domain, func.max(history.c.version)).group_by(history.c.domain)
    return {row[0]: row[1] for row in connection.execute(query)}


def in_force(connection: Connection, known: Mapping[str, SettingVersion]) -> InForce:
    edits = {}
    for domain, version in versions(connection).items():
        edit = known.get(domain)
        edits[domain] = (
            edit if edit and edit.version == version else at(connection, domain, version) or SettingVersion()
        )
    return edits


def at(connection: Connection, domain: str, version: int) -> SettingVersion | None:
    where = history.c.domain == domain, history.c.version == version
    row = connection.execute(select(history.c.setting, history.c.change).where(*where)).first()
    return (
        SettingVersion(version, row.setting and ThresholdSetting.model_validate(row.setting), row.change == "config")
        if row
        else None
    )


def append(connection: Connection, domain: str, edit: SettingVersion, change: str, note: str | None) -> bool:
    """False if another edit has taken this version."""
    setting = edit.setting and edit.setting.model_dump()
    row = {"domain": domain, "version": edit.version, "time": time.time(), "change": change, "note": note}
    statement = insert(connection, history).values(row | {"setting": setting}).on_conflict_do_nothing()
    return bool(connection.execute(statement.returning(history.c.version)).first())


def record_file(connection: Connection, domain: str, setting: ThresholdSetting, written: float) -> bool:
    """Records a config file's setting. True if it has changed, and so has replaced an edit."""
    name, value = f"domains.{domain}", _as_text(setting)
    is_first = configs.current(connection, name) is None
    if not configs.record(connection, name, value, written):
        return False
    query = select(history).where(history.c.domain == domain).order_by(history.c.version.desc()).limit(1)
    last = connection.execute(query).first()
    if not last or not last.setting or last.change == "config":
        return False
    # With no file on record, the edit was made over the built-in setting, or at revision 0001 over an unknown one.
    is_built_in = setting == (ThresholdSetting.of(BUILT_IN[domain]) if domain in BUILT_IN else ThresholdSetting())
    if is_first and (is_built_in or last.time < configs.unrecorded_until(connection)):
        return False
    return append(
        connection, domain, SettingVersion(last.version + 1, setting), "config", f"Replaces version {last.version}"
    )


def _as_text(setting: ThresholdSetting) -> str:
    return setting.model_dump_json(exclude_defaults=True)  # so that a field added later changes nothing


def listed(connection: Connection, domain: str, before: int | None) -> list[Json]:
    query = select(history).where(history.c.domain == domain).order_by(history.c.version.desc()).limit(HISTORY_PAGE)
    if before is not None:
        query = query.where(history.c.version < before)
    rows = records(connection, query)
    return [
        {**row, "setting": row["setting"] and ThresholdSetting.model_validate(row["setting"]).shown()} for row in rows
    ]


def adapted(connection: Connection) -> Adapted:
    found: Adapted = {}
    for row in connection.execute(select(adaptations)):
        found.setdefault((row.domain, row.stamp), {})[row.bundle] = Adaptation(row.threshold, row.labels)
    return found


def adapt(connection: Connection, dial: DomainThreshold, bundle: str, start: float, labels: Iterable[Label]) -> None:
    key = {"domain": dial.name, "stamp": dial.stamp, "bundle": bundle}
    row = key | {"threshold": start, "labels": 0}
    connection.execute(insert(connection, adaptations).values(row).on_conflict_do_nothing())
    query = select(adaptations.c.threshold, adaptations.c.labels).filter_by(**key).with_for_update()
    state = Adaptation._make(connection.execute(query).one())
    for label in labels:
        assert label.score is not None
        state = dial.step(state, bundle, label.score, label.correct)
    connection.execute(update(adaptations).filter_by(**key).values(state._asdict()))
