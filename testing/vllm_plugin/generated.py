"""Requests that are generated from the JSON schemas of vLLM's own request models."""

import random
import re
from importlib import import_module
from typing import NamedTuple

from testing import ROOT
from testing.vllm_plugin.harness import events

MIXED = 20  # requests with several fields at once, for each route
SCALARS = {
    "null": [None],
    "boolean": [True, False, "true"],
    "integer": [1, 2, 0, -1, 2.0],
    "number": [0.5, 3, "0.5"],
    "string": ["1", ""],
}
HELLO = [{"role": "user", "content": "Hi"}]
CONVERSATIONS = [
    [{"role": "user", "content": ["Hi", {"type": "text", "text": "you"}]}],
    [{"role": "ipython", "content": "1", "name": "a", "unknown": 1}, *HELLO],
    [{"role": "system"}, *HELLO],
    [*HELLO, {"role": "assistant", "content": None}, *HELLO],
    [{"role": "user", "content": [{"type": "unknown"}]}],
]


class Route(NamedTuple):
    path: str
    model: str  # under vllm.entrypoints
    base: dict

    def request_model(self):
        module, _, name = self.model.rpartition(".")
        return getattr(import_module(f"vllm.entrypoints.{module}"), name)


ROUTES = {
    "chat": Route(
        "/v1/chat/completions",
        "openai.chat_completion.protocol.ChatCompletionRequest",
        {"messages": HELLO, "max_tokens": 1},
    ),
    "completions": Route(
        "/v1/completions", "openai.completion.protocol.CompletionRequest", {"prompt": "Hi", "max_tokens": 1}
    ),
    "responses": Route(
        "/v1/responses", "openai.responses.protocol.ResponsesRequest", {"input": "Hi", "max_output_tokens": 1}
    ),
    "tokenize": Route("/tokenize", "serve.tokenize.protocol.TokenizeCompletionRequest", {"prompt": "Hi"}),
    "tokenize a chat": Route("/tokenize", "serve.tokenize.protocol.TokenizeChatRequest", {"messages": HELLO}),
    "detokenize": Route("/detokenize", "serve.tokenize.protocol.DetokenizeRequest", {"tokens": [40]}),
    "embeddings": Route("/v1/embeddings", "pooling.embed.protocol.EmbeddingCompletionRequest", {"input": "Hi"}),
    "embeddings of a chat": Route("/v1/embeddings", "pooling.embed.protocol.EmbeddingChatRequest", {"messages": HELLO}),
}


def requests(name, model, seed, per_field=1):
    """Each field alone with `per_field` of its values, then several together, and one field that vLLM does not know."""
    route, draw = ROUTES[name], random.Random(seed)
    schema = route.request_model().model_json_schema()
    choices = {"unknown": [{"a": [1]}], "model": [model, None, "other"]}
    for field, shape in schema["properties"].items():
        if field in ("messages", "input"):  # the schema's own would name images to download
            choices[field] = CONVERSATIONS if field == "messages" else [HELLO, "", 1]
        elif field != "model":
            values = _values(shape, schema.get("$defs", {}))
            # With no limit, a reply would run to the end of the context.
            choices[field] = [value for value in values if value is not None or not re.match("max_.*tokens", field)]
    changes = [
        {field: value}
        for field, values in choices.items()
        for value in (values if field in route.base else draw.sample(values, min(per_field, len(values))))
    ]
    for _ in range(MIXED):
        changes.append({field: draw.choice(choices[field]) for field in draw.sample(sorted(choices), 3)})
    return [{"model": model} | route.base | change for change in changes]


def _values(shape, definitions, depth=0):
    def inner(other):
        return _values(other, definitions, depth + 1)

    if "$ref" in shape:
        return _values(definitions[shape["$ref"].rpartition("/")[2]], definitions, depth)
    if members := shape.get("anyOf") or shape.get("oneOf"):
        return [value for member in members for value in _values(member, definitions, depth)]
    if "const" in shape or "enum" in shape:
        return shape.get("enum") or [shape["const"]]
    if shape.get("type") == "array":
        return [[]] if depth > 3 else [*([item] for item in inner(shape.get("items", {}))), []]
    if properties := shape.get("properties"):
        least = {field: inner(properties[field])[0] for field in shape.get("required", ())}
        optional = [] if depth or least else properties
        return [least, *({field: inner(properties[field])[0]} for field in optional)]
    if shape.get("type") == "object":
        other = shape.get("additionalProperties")
        return [{"1": inner(other if isinstance(other, dict) else {})[0]}, {}]
    return SCALARS[shape.get("type", "integer")]


def without_empty(body):
    inputs = ("messages", "prompt", "input", "tokens")
    return {name: value for name, value in body.items() if value not in (None, "", [], {}) or name in inputs}


def status(response):
    """vLLM may open a stream only to send an error."""
    errors = [event["error"] for event in events(response) if event.get("error")]
    return errors[0]["code"] if errors else response.status_code


def documented_refusals():
    table = (ROOT / "docs" / "api.md").read_text().partition("### Refused fields")[2].partition("\n#")[0]
    return {name for cell in re.findall(r"^\|(.*?)\|", table, re.MULTILINE) for name in re.findall(r"`(\w+)`", cell)}
