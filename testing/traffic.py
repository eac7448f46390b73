"""Requests to a gateway in front of the scripted engine, and labels on their replies."""

import csv
import io
import json

from testing.engines.scripted import MODEL, Script
from testing.rows import row


def answer(server, engine, confidence=0.95, domain="general", question="Who?", headers=None, **fields):
    """The id and verdict of a whole reply that has this confidence."""
    engine.play(Script([row(confidence=confidence)] * 3))
    body = {"model": f"{MODEL}@{domain}", "messages": [{"role": "user", "content": question}]} | fields
    reply = server.http.post("/v1/chat/completions", json=body, headers=headers).raise_for_status().json()
    return reply["id"], reply["choices"][0]["flinch"]


def give(server, id, correct, headers=None, **fields):
    return server.http.post("/v1/feedback", json={"id": id, "correct": correct} | fields, headers=headers)


def upload(server, text):
    return server.admin.post("/admin/audit", content=text, headers={"content-type": "text/csv"})


def audit(server, labels):
    return upload(server, "id,correct\n" + "".join(f"{id},{right}\n" for id, right in labels)).raise_for_status().json()


def sheet(server, **query):
    text = server.admin.get("/admin/audit", params=query).raise_for_status().content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def exported(server, table):
    response = server.admin.get("/admin/export", params={"table": table}).raise_for_status()
    return list(map(json.loads, response.text.splitlines()))


def error(response):
    return response.status_code, response.json()["error"]["message"]
