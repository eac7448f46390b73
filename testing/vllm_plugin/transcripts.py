"""What a client can tell from a reply, in a form that does not depend on where a stream was cut into chunks."""

from dataclasses import dataclass

import pytest

from testing.vllm_plugin.harness import events

TEXTS = {"content", "refusal", "reasoning", "text", "arguments"}
INDEXED = {"choices", "tool_calls"}
UNIQUE = {"id", "created"}
TOLERANCE = 1e-3  # a batch's size moves the last digits


@dataclass
class Transcript:
    status: int
    media_type: str
    body: dict  # a stream's chunks, joined
    verdicts: list

    @classmethod
    def of(cls, response):
        media_type = response.headers["content-type"].partition(";")[0]
        body = _join_stream(response) if media_type == "text/event-stream" else response.json()
        verdicts = [choice.pop("flinch", None) for choice in body.get("choices", ())]
        return cls(response.status_code, media_type, body, verdicts)

    def find(self, name):
        """Every value that is not empty, under a field or a dotted path."""
        found = (value for path, value in leaves(self.body) if f".{name}." in f".{'.'.join(map(str, path))}.")
        return [value for value in found if value not in (None, "", [], {})]

    def differences(self, other):
        """The paths at which the bodies differ, with both values. Of an id or a time, only the type must agree."""
        ours, theirs = (
            {path: type(value).__name__ if path[-1] in UNIQUE else value for path, value in leaves(each.body)}
            for each in (self, other)
        )
        pairs = {path: (ours.get(path, "absent"), theirs.get(path, "absent")) for path in ours | theirs}
        return {path: (a, b) for path, (a, b) in pairs.items() if a != pytest.approx(b, abs=TOLERANCE)}


def leaves(value, path=()):
    if value and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


def _join_stream(response):
    """Checks on the way that a choice ends once, with its verdict if it has one, and that the totals come last."""
    assert response.text.endswith("data: [DONE]\n\n")
    chunks, body, ended = events(response), {}, set()
    assert all(chunk.get("choices") for chunk in chunks[:-1])
    for chunk in chunks:
        for choice in chunk.get("choices", ()):
            assert choice["index"] not in ended
            if choice["finish_reason"]:
                ended.add(choice["index"])
            else:
                assert "flinch" not in choice
        if chunk.get("choices") and chunk.get("usage"):  # a running count, which depends on the chunk
            chunk["usage"] = True
        elif "usage" in chunk:
            chunk["totals"] = chunk.pop("usage")
        body = _join(body, chunk)
    return body


def _join(old, new, key=None):
    if old is None or new is None:
        return new if old is None else old
    if isinstance(old, dict):
        return old | {name: _join(old.get(name), value, name) for name, value in new.items()}
    if key in INDEXED:
        joined = _join(*({each["index"]: each for each in items} for items in (old, new)))
        return [joined[index] for index in sorted(joined)]
    if key in TEXTS or isinstance(old, list):
        return old + new
    assert old == new, key
    return old
