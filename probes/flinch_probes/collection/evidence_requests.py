"""What to ask the model for a prompt whose reply is checked word by word."""

import random

import orjson

from flinch_core.types import Json
from flinch_probes.collection import contexts, planning
from flinch_probes.collection.planning import PlannedRequest
from flinch_probes.data.builtin import load
from flinch_probes.data.prompt import Prompt

ANSWER_TOKENS, DESCRIPTION_TOKENS, JUDGED_TOKENS = 32, 56, 256

_CALL = {"id": "call00001", "type": "function", "function": {"name": "search", "arguments": "{}"}}


def request_for(item: Prompt) -> PlannedRequest:
    evidence = item.evidence
    assert evidence
    messages = _conversation(item)
    if evidence.reply is not None:
        return PlannedRequest(item, {"messages": messages, "reply": evidence.reply})
    tokens = JUDGED_TOKENS if evidence.needs_judge else DESCRIPTION_TOKENS if evidence.entity else ANSWER_TOKENS
    job = planning.ask(item, contexts.plain, tokens)
    return job._replace(request=job.request | {"messages": messages})


def _conversation(item: Prompt) -> list[Json]:
    """A document always gets the same layout, so that an engine's prefix cache spares most of its cost."""
    evidence = item.evidence
    assert evidence
    if evidence.messages:
        return list(orjson.loads(evidence.messages))
    if evidence.entity:
        return contexts.usual(item)
    layouts = load("evidence")["layouts"] if evidence.context else [[("user", "{question}")]]
    messages: list[Json] = []
    for role, form in random.Random(evidence.context).choice(layouts):
        message = {"role": role, "content": form.format(context=evidence.context, question=item.prompt)}
        if role == "tool":
            messages.append({"role": "assistant", "content": "", "tool_calls": [_CALL]})
            message["tool_call_id"] = _CALL["id"]
        messages.append(message)
    opening = int(messages[0]["role"] == "system")
    return [*messages[:opening], *orjson.loads(evidence.history), *messages[opening:]]
