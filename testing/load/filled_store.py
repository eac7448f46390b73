"""Fills a store with many decisions, in SQL that SQLite and PostgreSQL both take."""

from typing import Any

from sqlalchemy import text

from flinch_core.protocol.contract import CHAT_PATH
from flinch_gateway.store.tables import decisions
from testing.load import rig
from testing.load.plays import Play
from testing.store import connect

_NUMBERS = "WITH RECURSIVE numbers(n) AS (SELECT CAST(:rows AS INT) UNION ALL SELECT n - 1 FROM numbers WHERE n > 1)"
_REFUSED, _HEDGED = "n % 100 = 1", "n % 5 = 2"
_VARIED = {
    "id": "'chatcmpl-' || (1000000000 + :rows - n) || substr(id, 20)",
    "time": "time - n * :step",
    "action": f"CASE WHEN {_REFUSED} THEN 'refuse' WHEN {_HEDGED} THEN 'hedge' ELSE action END",
    "reason": f"CASE WHEN {_REFUSED} THEN 'harm_onset' WHEN {_HEDGED} THEN 'low_confidence' ELSE reason END",
    "category": f"CASE WHEN {_REFUSED} THEN 'cyber' END",
}


def fill(gateway: Any, url: str, rows: int, step: float) -> None:
    """Copies of one real decision, `step` seconds apart. A fifth are hedged, 1% refused and 1% labelled."""
    gateway.http.post(CHAT_PATH, content=Play(20).request(False), headers=rig.HEADERS).raise_for_status()
    gateway.admin.get("/admin/decisions").raise_for_status()  # which writes what is queued
    names = ", ".join(f'"{column.name}"' for column in decisions.columns)
    values = ", ".join(_VARIED.get(column.name, f'"{column.name}"') for column in decisions.columns)
    copies = f"{_NUMBERS} INSERT INTO flinch_decisions ({names}) SELECT {values} FROM flinch_decisions, numbers"
    labelled = "SELECT id, 0, 'user', time, true, true FROM flinch_decisions WHERE substr(id, 18, 2) = '00'"
    with connect(url) as connection:
        connection.execute(text(copies), {"rows": rows, "step": step})
        connection.execute(
            text(f'INSERT INTO flinch_feedback (id, "index", source, time, correct, counted) {labelled}')
        )
        if connection.dialect.name == "postgresql":
            connection.execute(text("ANALYZE"))  # as the server would within a minute
