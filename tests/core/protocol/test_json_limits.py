import json
import random

import pytest

from flinch_core.errors import ApiError
from flinch_core.protocol.json_limits import MAX_CONTAINERS, MAX_ELEMENTS, MAX_MEMBERS, MAX_NESTING, JsonLimits


def fed(body, size=2**16):
    shape = JsonLimits()
    for at in range(0, len(body), size):
        shape.feed(body[at : at + size])
    return shape


def text(draw):
    return "".join(draw.choices('\\\\""[]{},:u é\n\N{GRINNING FACE}', k=draw.randrange(8)))


def value(draw, depth=0):
    count = range(draw.randrange(4))
    match draw.randrange(4 if depth < 4 else 2):
        case 0:
            return draw.choice([None, True, -1.5e30])
        case 1:
            return text(draw)
        case 2:
            return [value(draw, depth + 1) for _ in count]
    return {text(draw): value(draw, depth + 1) for _ in count}


def containers(item):
    if isinstance(item, list | dict):
        yield item
        for inner in item.values() if isinstance(item, dict) else item:
            yield from containers(inner)


def test_the_counts_are_the_parsers_whatever_the_strings_hold_and_wherever_the_body_is_cut():
    for seed in range(1000):
        draw = random.Random(seed)
        boxes = list(containers(document := [value(draw) for _ in range(3)]))
        shape = fed(json.dumps(document, ensure_ascii=bool(seed % 2)).encode(), draw.choice([1, 2, 3, 7, 1000]))
        assert shape.containers == len(boxes)
        assert shape.members == sum(len(box) for box in boxes if isinstance(box, dict))
        assert shape.elements == sum(len(box) or 1 for box in boxes)


@pytest.mark.parametrize("size", [77, 2**16])
@pytest.mark.parametrize(
    ("limit", "body"),
    [
        (MAX_ELEMENTS, lambda n: b"[" + b"0," * (n - 1) + b"0]"),
        (MAX_CONTAINERS, lambda n: b"[" + b"[]," * (n - 1) + b"0]"),
        (MAX_MEMBERS, lambda n: b"{" + b'"a":0,' * (n - 1) + b'"a":0}'),
        (MAX_NESTING, lambda n: b"[" * n + b"]" * n),
    ],
)
def test_each_limit_is_exact_and_is_named(limit, body, size):
    fed(body(limit), size)
    with pytest.raises(ApiError, match=f" {limit} "):
        fed(body(limit + 1), size)


@pytest.mark.parametrize("escaped", [False, True])
def test_text_that_python_keeps_wide_counts_for_more(escaped):
    plain, wide = (fed(json.dumps([first + "x" * 1000], ensure_ascii=escaped).encode()) for first in "x\U0001f600")
    assert wide.size > 2 * plain.size
