"""The audit sample as a CSV file to label. It shows no verdict or confidence, which would sway whoever labels it."""

import asyncio
import re
from functools import partial
from typing import Literal

import orjson
from fastapi import Request, Response

from flinch_core.errors import ApiError
from flinch_core.protocol.http import read_body
from flinch_core.text.spreadsheet import unescape, write_rows
from flinch_core.text.tables import NoHeader, Record, TableError, decode, plain, read_table
from flinch_core.types import Json
from flinch_gateway.api.admin import common
from flinch_gateway.pipeline.recorder import conversation
from flinch_gateway.state import GatewayState
from flinch_gateway.store import labels

MAX_BYTES = 32 * 2**20

_COLUMNS = ("id", "index", "time", "model", "domain", "question", "reply", "correct", "answer", "earlier_messages")
_TRAINING_COLUMNS = ("question", "answer", "request_messages")
_READ = ("id", "index", "correct", "answer")
_CORRECT = dict.fromkeys(("yes", "y", "true", "t", "1", "1.0", "right", "correct"), True)
_CORRECT |= dict.fromkeys(("no", "n", "false", "f", "0", "0.0", "wrong", "incorrect"), False)

Rows = Literal["all", "unlabelled", "training"]


class SheetQuery(common.Query):
    domain: str | None = None
    rows: Rows = "all"


async def download(gateway: GatewayState, http: Request) -> Response:
    asked = common.query(http, SheetQuery)
    columns = _TRAINING_COLUMNS if asked.rows == "training" else _COLUMNS

    def render(rows: list[Json]) -> bytes:
        return write_rows([_cell(row[name]) for name in columns] for row in _chosen(rows, asked.rows))

    await gateway.store.flush()
    page = partial(gateway.store.database.read, labels.sample, asked.domain and common.find(gateway, asked.domain).name)
    head = "\ufeff".encode() + write_rows([columns])  # without the mark, Excel does not read it as UTF-8
    return await common.download(f"flinch-audit-{asked.rows}.csv", "text/csv", page, render, head)


async def upload(gateway: GatewayState, http: Request) -> Json:
    rows = await asyncio.to_thread(_read, await read_body(http, MAX_BYTES))
    await gateway.store.flush()
    not_kept = await gateway.store.database.write(labels.put_audit, rows)
    await gateway.store.after_labels()
    labelled = sum(row["correct"] is not None for row in rows)
    return {"labelled": labelled, "skipped": len(rows) - labelled, "answers_not_kept": not_kept}


def _chosen(rows: list[Json], which: Rows) -> list[Json]:
    if which != "training":
        return [common.dated(row) for row in rows if which == "all" or row["correct"] is None]
    # Training asks the question afresh, so it needs the right answer and the whole conversation.
    return [
        row | {"request_messages": orjson.dumps(messages).decode()}
        for row in rows
        if row["answer"] and (messages := conversation(row))
    ]


def _cell(value: object) -> str:
    return "" if value is None else ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _read(body: bytearray) -> list[Json]:
    rows: dict[tuple[str, int], Json] = {}
    try:
        for line, record in read_table(decode(body), lambda cells: "id" in map(plain, cells)):
            row = _row(place := f"line {line}", record)
            first = rows.setdefault((row["id"], row["index"]), row)
            if first | {"place": place} != row:
                raise TableError(f"{place}: this answer is also on {first['place']}, with another label.")
    except NoHeader:
        raise ApiError(400, "the file has no `id` column. Send the CSV that GET /admin/audit gave.") from None
    except TableError as error:
        raise ApiError(400, str(error)) from None
    return list(rows.values())


def _row(place: str, record: Record) -> Json:
    names = [plain(name) for name, _ in record]
    for name in _READ:
        if names.count(name) > 1 or (name in ("id", "correct") and name not in names):
            raise TableError(f"the header must name one `{name}` column, and it names {names.count(name)}.")
    cells = dict(zip(names, (cell for _, cell in record), strict=True))
    correct, index, answer = cells["correct"].lower(), cells.get("index") or "0", cells.get("answer", "")
    if not cells["id"]:
        raise TableError(f"{place}: `id` is empty.")
    if correct and correct not in _CORRECT:
        raise TableError(f"{place}: `correct` must be yes, no or empty, not {cells['correct'][:60]!r}.")
    if not (number := re.fullmatch(r"([0-9]{1,4})(?:[.,]0{1,2})?", index)):
        raise TableError(f"{place}: `index` must be a whole number, not {index[:60]!r}.")
    return {
        "place": place,
        "id": cells["id"],
        "index": int(number[1]),
        "correct": _CORRECT.get(correct),
        "answer": unescape(answer),
    }
