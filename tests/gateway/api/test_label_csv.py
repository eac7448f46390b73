"""The audit sheet as a spreadsheet opens it, and the export for training as training asks it."""

import csv
import io
import re

import pytest

from flinch_probes.collection.planning import plan
from flinch_probes.data.load import distinct, read_items
from testing.engines.scripted import MODEL, Script
from testing.rows import row
from testing.servers import running
from testing.traffic import answer, sheet, upload

DOMAINS = "formulas", "whole", "partial", "older"
FORMULAS = ["=1+1", "a;=1+1", 'a;"=1+1"', "a\t@SUM(1)", "a, +1+1", "a\n-1+1", "a\r\n=1+1", "\uff1d1+1", "'=1", "-5"]


@pytest.fixture(scope="module")
def gateway(_scripted, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "flinch.yaml"
    config.write_text("domains:\n" + "".join(f"  {name}: {{audit_rate: 1}}\n" for name in DOMAINS))
    with running("serve", "--engine-url", _scripted.url, "--config", config) as server:
        yield server


def says(*pairs):
    return [{"role": role, "content": content} for role, content in zip(pairs[::2], pairs[1::2], strict=True)]


def download(gateway, domain, rows):
    return gateway.admin.get("/admin/audit", params={"domain": domain, "rows": rows}).raise_for_status().content


def fill_in(gateway, domain, right):
    rows = sheet(gateway, domain=domain)
    writer = csv.DictWriter(file := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(line | {"correct": "no", "answer": right.get(line["id"], line["answer"])} for line in rows)
    assert upload(gateway, file.getvalue()).json() == {"labelled": len(rows), "skipped": 0, "answers_not_kept": 0}


def trained(gateway, domain, folder):
    (path := folder / "own.csv").write_bytes(download(gateway, domain, "training"))
    return {job.item.answers[0]: job.request["messages"] for job in plan(distinct(read_items(path)))}


def test_no_cell_is_a_formula_under_any_separator_and_training_sees_no_escape(gateway, engine, tmp_path):
    question = " Which planet has most moons today?"  # which the system prompt does not answer, so that it is scored
    asked = {
        f"{text} ={i}".replace("\r", ""): says("system", text, "user", text + question)
        for i, text in enumerate(FORMULAS)
    }
    ids = {answer(gateway, engine, domain="formulas", messages=messages)[0]: right for right, messages in asked.items()}
    typed = {id: right.replace("'", "''") for id, right in ids.items()}
    fill_in(gateway, "formulas", typed)
    before = download(gateway, "formulas", "all")
    assert upload(gateway, before).json() == {"labelled": len(FORMULAS), "skipped": 0, "answers_not_kept": 0}
    assert download(gateway, "formulas", "all") == before

    for text in (download(gateway, "formulas", rows).decode("utf-8-sig") for rows in ("all", "training")):
        for separator in ",;\t|":
            cells = [cell for line in csv.reader(io.StringIO(text, newline=""), delimiter=separator) for cell in line]
            assert not [cell for cell in cells if cell != "-5" and re.match(r'[\s"]*[=+\-@\uff1d]', cell)]
    assert trained(gateway, "formulas", tmp_path) == asked


def test_training_asks_the_conversation_that_was_asked(gateway, engine, tmp_path):
    asked = {
        "Bamako": says("system", "Be brief.", "user", "Tell me of Mali.", "assistant", "Gladly.", "user", "Capital?"),
        "Vientiane": says("user", "Tell me of Laos.", "assistant", "Gladly.", "user", "Capital?"),
        "Oslo": says("developer", "All is about Norway.", "user", "  Capital?\r\n"),
        "sum": says("user", "Total"),
        **{f"alone {i}": says("user", f"Who is number {i}?") for i in range(12)},
    }
    ids = {answer(gateway, engine, domain="whole", messages=messages)[0]: right for right, messages in asked.items()}
    ids[answer(gateway, engine, domain="whole", question=[{"type": "text", "text": t} for t in "ab"])[0]] = "parts"
    fill_in(gateway, "whole", ids)
    assert trained(gateway, "whole", tmp_path) == asked | {"parts": says("user", "a\nb")}


def test_a_conversation_that_cannot_be_rebuilt_is_labelled_but_not_trained_on(gateway, engine, tmp_path):
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    called = {"role": "assistant", "content": "Looking.", "tool_calls": [call]}
    requests = [
        {"messages": says("user", "Whole")},
        {"messages": says("user", "long " * 5000)},
        {"messages": says("system", "long " * 5000, "user", "A")},
        {"messages": says("user", "B\0")},
        {"messages": says("user", "C", "assistant", "It is")},
        {"messages": [*says("user", "D"), called, *says("user", "And?")]},
        {
            "messages": [
                *says("user", "E"),
                called,
                {"role": "tool", "tool_call_id": "1", "content": "Found"},
                *says("user", "And?"),
            ]
        },
        {"messages": says("user", "F"), "tools": [{"type": "function", "function": {"name": "look"}}]},
        {"messages": says("user", [{"type": "text", "text": "G"}, {"type": "refusal", "refusal": "No"}])},
    ]
    ids = [answer(gateway, engine, domain="partial", **request)[0] for request in requests]
    engine.play(Script([row()] * 3))
    gateway.sdk.completions.create(model=f"{MODEL}@partial", prompt="H")  # these two have no score, so are never drawn
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    answer(gateway, engine, domain="partial", question=[{"type": "text", "text": "I"}, image])
    assert {line["id"] for line in sheet(gateway, domain="partial")} == set(ids)
    fill_in(gateway, "partial", {id: f"answer {i}" for i, id in enumerate(ids)})
    assert trained(gateway, "partial", tmp_path) == {"answer 0": says("user", "Whole")}


def test_a_sheet_that_escapes_only_the_start_of_a_cell_still_uploads(gateway, engine, tmp_path):
    first, second = (answer(gateway, engine, domain="older", question=question)[0] for question in "AB")
    text = (
        "\ufeffid,index,time,model,domain,question,reply,correct,answer,earlier_messages\r\n"
        f"{first},0,,m,older,\"A;=1\nid;correct\",'- one,no,'=2+2,\r\n{second},0,,m,older,B,r,no,x;=3,\r\n"
    )
    assert upload(gateway, text).json() == {"labelled": 2, "skipped": 0, "answers_not_kept": 0}
    assert trained(gateway, "older", tmp_path) == {"=2+2": says("user", "A"), "x;=3": says("user", "B")}
