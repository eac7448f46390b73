"""The audit sample as a CSV file to label. It shows no verdict or confidence, which would sway whoever labels it."""

import asyncio
import csv
import io
import re
from collections.abc import Iterable
from functools import partial
from typing import Literal

from fastapi import Request, Response

from flinch_core.contract import Json
from flinch_core.errors import ApiError
from flinch_core.web import read_body
from flinch_gateway.accounts import CUT
from flinch_gateway.admin import shared
from flinch_gateway.gateway import Gateway
from flinch_gateway.store import labels
from flinch_probes.columns import Columns, plain
from flinch_probes.tables import read_table

MAX_BYTES = 32 * 2**20

_COLUMNS = ("id", "index", "time", "model", "domain", "question", "reply", "correct", "answer", "earlier_messages")
_READ = ("id", "index", "correct", "answer")
_CORRECT = dict.fromkeys(("yes", "y", "true", "t", "1", "1.0", "right", "correct"), True)
_CORRECT |= dict.fromkeys(("no", "n", "false", "f", "0", "0.0", "wrong", "incorrect"), False)
_FORMULA = re.compile(r"(?!-[\d.]+\Z)\s*[=+\-@]")


class SheetQuery(shared.Query):
    domain: str | None = None
    rows: Literal["all", "unlabelled", "training"] = "all"


async def download(gateway: Gateway, http: Request) -> Response:
    asked = shared.query(http, SheetQuery)
    columns = ("question", "answer") if asked.rows == "training" else _COLUMNS
    wanted = {"all": bool, "unlabelled": lambda row: row["correct"] is None, "training": _can_train}[asked.rows]

    def render(rows: list[Json]) -> bytes:
        return _csv([_cell(shared.dated(row)[name]) for name in columns] for row in rows if wanted(row))

    await gateway.ledger.flush()
    page = partial(
        gateway.ledger.database.read, labels.sample, asked.domain and shared.find(gateway, asked.domain).name
    )
    head = "\ufeff".encode() + _csv([columns])  # without the mark, Excel does not read it as UTF-8
    return await shared.download(f"flinch-audit-{asked.rows}.csv", "text/csv", page, render, head)


async def upload(gateway: Gateway, http: Request) -> Json:
    rows = await asyncio.to_thread(_read, await read_body(http, MAX_BYTES))
    await gateway.ledger.flush()
    await gateway.ledger.database.write(labels.put_audit, rows)
    await gateway.ledger.after_labels()
    labelled = sum(row["correct"] is not None for row in rows)
    return {"labelled": labelled, "skipped": len(rows) - labelled}


def _can_train(row: Json) -> bool:
    """Training asks the question afresh, so it needs the right answer, and a question that stands alone."""
    stands_alone = '"role":"assistant"' not in row["earlier_messages"] and not row["earlier_messages"].endswith(CUT)
    return bool(row["answer"] and row["question"].strip()) and stands_alone and not row["question"].endswith(CUT)


def _csv(rows: Iterable[Iterable[str]]) -> bytes:
    csv.writer(file := io.StringIO()).writerows(rows)
    return file.getvalue().encode()


def _cell(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running a user's text as a formula."""
    text = "" if value is None else ("yes" if value else "no") if isinstance(value, bool) else str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _read(body: bytearray) -> list[Json]:
    try:
        text = io.TextIOWrapper(io.BytesIO(body), "utf-8-sig").read()
        if "\0" in text:
            raise UnicodeError
        if not re.search(r"(?i)\bid\b", text):
            raise ValueError("the file has no `id` column. Send the CSV that GET /admin/audit gave.")
        rows: dict[tuple[str, int], Json] = {}
        for place, record in read_table(text, Columns({"prompt": "id"})):
            row = _row(place, record)
            first = rows.setdefault((row["id"], row["index"]), row)
            if first | {"place": place} != row:
                raise ValueError(f"{place}: this answer is also on {first['place']}, with another label.")
        return list(rows.values())
    except UnicodeError:
        raise ApiError(400, "The file is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except ValueError as error:
        raise ApiError(400, str(error).partition(" Add a header")[0].replace("a prompt column", "`id`")) from None


def _row(place: str, record: list[tuple[str, str]]) -> Json:
    names = [plain(name) for name, _ in record]
    for name in _READ:
        if names.count(name) > 1 or (name in ("id", "correct") and name not in names):
            raise ValueError(f"the header must name one `{name}` column, and it names {names.count(name)}.")
    cells = dict(zip(names, (cell for _, cell in record), strict=True))
    correct, index, answer = cells["correct"].lower(), cells.get("index") or "0", cells.get("answer", "")
    if not cells["id"]:
        raise ValueError(f"{place}: `id` is empty.")
    if correct and correct not in _CORRECT:
        raise ValueError(f"{place}: `correct` must be yes, no or empty, not {cells['correct'][:60]!r}.")
    if not (number := re.fullmatch(r"([0-9]{1,4})(?:[.,]0{1,2})?", index)):
        raise ValueError(f"{place}: `index` must be a whole number, not {index[:60]!r}.")
    answer = answer[1:] if answer.startswith("'") and _FORMULA.match(answer[1:]) else answer
    return {
        "place": place,
        "id": cells["id"],
        "index": int(number[1]),
        "correct": _CORRECT.get(correct),
        "answer": answer,
    }
