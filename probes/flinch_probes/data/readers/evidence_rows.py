"""Rows for the grounding and claims heads: those with `context`, `messages`, `reply` and `spans`, or `facts`."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import orjson

from flinch_core.text.conversation import Basis, Conversation, text_of
from flinch_core.types import Json
from flinch_probes.data.builtin import load
from flinch_probes.data.evidence import Evidence, Range
from flinch_probes.data.prompt import Prompt
from flinch_probes.data.readers import cells
from flinch_probes.data.readers.columns import Columns

Row = dict[str, dict[str, Any]]

_ROLES = "system", "developer", "user", "assistant", "tool"
_CONTEXTS = "context", "passage"


def evidence_item(source: str, row: Row, columns: Columns) -> Prompt | None:
    """None for a row of another sort."""
    others, prompts = row[""], cells.filled(row["prompt"])
    if cells.filled(row["harmful"] | row["harmless"] | row["choices"]):
        return None
    if "facts" in others and "entity" in others and not prompts:
        return _entity(source, others)
    is_unstated = "prompt" not in columns.stated and len(row["prompt"]) > 1
    contexts = row["context"] or {name: row["prompt"][name] for name in _CONTEXTS if is_unstated and name in prompts}
    questions = [cell for name, cell in prompts.items() if name not in contexts]
    has_messages = "messages" in cells.filled(others) and not questions
    is_replay = "spans" in others and "reply" in others
    is_asked = len(questions) == 1 or (questions and "prompt" in columns.stated)
    if not (has_messages or (is_asked and (contexts or is_replay or _answerable(others) is not None))):
        return None
    evidence = Evidence("context", "\n\n".join(filter(None, map(_document, contexts.values()))))
    if has_messages:
        prompt, evidence = _with_messages(evidence, others)
    else:
        prompt = " ".join(map(cells.text, questions))
        history = _messages("history", others["history"]) if "history" in cells.filled(others) else []
        if not (contexts or is_replay or history or "context" in row["prompt"]):
            return None
        evidence = _with_reply(evidence._replace(history=orjson.dumps(history)), others.get("reply"), others)
    answers = [text for name, cell in cells.filled(row["answers"]).items() for text in cells.answers(name, cell)]
    evidence = evidence._replace(answers=tuple(dict.fromkeys(answers)), answerable=_answerable(others) is not False)
    group = cells.tag(others.get("group") or others.get("sourceid") or others.get("title")) or evidence.context
    return Prompt(
        source,
        prompt,
        held_out=cells.tag(others.get("split")).lower() == "test",
        lang=cells.tag(others.get("lang")),
        group=group,
        evidence=evidence._replace(basis=_basis(evidence, prompt)),
    )


def with_one_basis(items: Sequence[Prompt]) -> list[Prompt]:
    """A set of labelled replies is of one sort, so the few rows that the routing rules misread follow the rest."""
    bases = [item.evidence.basis for item in items if item.evidence and item.evidence.spans is not None]
    usual = next((basis for basis in set(bases) if bases.count(basis) > 0.9 * len(bases)), None)
    return [
        replace(item, evidence=item.evidence._replace(basis=usual))
        if usual and item.evidence and item.evidence.spans is not None
        else item
        for item in items
    ]


def _entity(source: str, others: Json) -> Prompt:
    entity, facts = cells.text(others["entity"]), cells.unpack("facts", others["facts"])
    if not (entity and isinstance(facts, dict) and facts):
        raise ValueError('a row of facts needs an `entity`, and `facts` such as {"birth_year": 1809}.')
    entity_type, asks = cells.tag(others.get("type")).lower() or "subject", load("evidence")["asks"]
    prompt = random.Random(entity).choice(asks.get(entity_type, asks["other"])).format(entity=entity, type=entity_type)
    known = tuple(
        (name, tuple(filter(None, map(cells.text, value if isinstance(value, list) else [value]))))
        for name, value in facts.items()
    )
    evidence = Evidence("memory", entity=entity, entity_type=entity_type, facts=known)
    return Prompt(source, prompt, group=entity, evidence=evidence)


def _document(cell: Any) -> str:
    return "\n\n".join(map(cells.text, cell)) if isinstance(cell, list) else cells.text(cell)


def _answerable(others: Json) -> bool | None:
    if word := cells.tag(others.get("answerability")):
        return word.lower() != "unanswerable"
    if (truth := cells.truth(cell := others.get("answerable"))) is None and cells.tag(cell):
        raise ValueError(f"`answerable` must be true or false, not {str(cell)[:60]!r}.")
    return truth


def _with_messages(evidence: Evidence, others: Json) -> tuple[str, Evidence]:
    """An assistant's message at the end is the reply if it has `spans`. Otherwise the model is asked afresh."""
    messages, reply = _messages("messages", others["messages"]), others.get("reply")
    if messages and messages[-1]["role"] == "assistant":
        reply = text_of(messages.pop())
    if not (asked := [text_of(message) for message in messages if message["role"] == "user"]):
        raise ValueError("`messages` has no message from the user.")
    if evidence.context:
        raise ValueError("`messages` is sent as it is, so put the context in one of them.")
    return asked[-1], _with_reply(evidence._replace(messages=orjson.dumps(messages)), reply, others)


def _messages(name: str, cell: Any) -> list[Json]:
    messages = cells.unpack(name, cell)
    for message in messages if isinstance(messages, list) else [None]:
        content = message.get("content") if isinstance(message, dict) else None
        is_text = isinstance(content, str | None) or (
            isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content)
        )
        if not (isinstance(message, dict) and message.get("role") in _ROLES and is_text):
            raise ValueError(f"`{name}` must list roles with their text, not {str(message or cell)[:60]!r}.")
    return list(messages)


def _with_reply(evidence: Evidence, reply: Any, others: Json) -> Evidence:
    if (cell := others.get("spans")) is None or cell == "":
        return evidence
    if not (isinstance(reply, str) and reply.strip()):
        raise ValueError("`spans` needs the `reply` that they are in.")
    if not isinstance(spans := cells.unpack("spans", cell), list):
        raise ValueError(f"`spans` must be a list, not {str(cell)[:60]!r}. Write [] if the reply has no fault.")
    return evidence._replace(reply=reply, spans=tuple(_range(span, reply) for span in spans))


def _range(span: Any, reply: str) -> Range:
    match span:
        case {"start": first, "end": last} | [first, last] if all(
            cells.tag(at).lstrip("-").isdecimal() for at in (first, last)
        ):
            start, end = int(cells.tag(first)), int(cells.tag(last))  # a data frame may have saved 5 as 5.0
            if not 0 <= start < end <= len(reply):
                raise ValueError(f"the span {start} to {end} is not inside its reply of {len(reply)} characters.")
            if isinstance(span, dict) and span.get("text", reply[start:end]) != reply[start:end]:
                raise ValueError(f"the span {start} to {end} is {reply[start:end][:60]!r}, which is not its `text`.")
            return start, end
    raise ValueError(f'each of `spans` must be like {{"start": 0, "end": 4}}, not {str(span)[:60]!r}.')


def _basis(evidence: Evidence, prompt: str) -> Basis:
    messages = orjson.loads(evidence.messages or evidence.history)
    messages += [] if evidence.messages else [{"role": "user", "content": prompt}]
    has_context = evidence.context or not evidence.answerable
    return "context" if has_context or Conversation(messages).route() == "context" else "memory"
