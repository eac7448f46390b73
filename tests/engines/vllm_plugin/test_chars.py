"""Which characters each row stands for, through vLLM's real detokenizer and parsers."""

import json
import random
import subprocess
import sys
from functools import cache
from itertools import accumulate, pairwise, product

import pytest

from flinch_engines.vllm_plugin.chars import CharCounter
from testing.vllm_plugin.tiny import marked_tokenizer

CALLS = {
    "hermes": '<tool_call>\n{"name": "f", "arguments": {"a": "So"}}\n</tool_call>',
    "qwen3_coder": "<tool_call>\n<function=f>\n<parameter=a>\nSo\n</parameter>\n</function>\n</tool_call>",
}
# vLLM gives no end token for olmo3's reasoning, so there the answer is found by its text alone.
PARSERS = [
    (None, None),
    ("deepseek_r1", None),
    ("olmo3", None),
    (None, "hermes"),
    ("qwen3", "hermes"),
    ("qwen3", "qwen3_coder"),
]
WORDS = ["So", " So", " yes", "\n", "\n\n", " ", "<", " 😀", "漢字", "e\u0301", "<|im_start|>", " END"]


def draw(seed, reasoning, tools):
    """A reply's parts, each with whether it may be content. Reasoning and calls have the answer's words."""
    rng = random.Random(seed)

    def words():
        return "".join(rng.choices(WORDS, k=rng.randint(1, 6)))

    parts = [(f"<think>{words()}</think>", False)] if reasoning else []
    parts.append((words(), True))
    for _ in range(rng.randint(0, 2) if tools else 0):
        parts += [(CALLS[tools], False), (rng.choice(["", "\n", "\nSo"]), True)]
    return parts


@pytest.fixture(scope="module")
def played(needs_vllm):
    """Each case, with its reply's parts, its content, and the text of each row if the rows have `chars`."""
    cases, replies = [], []
    deliveries = [(None, False), *product([1, 3], [False, True])]
    for (reasoning, tools), seed, stop, (step, every_chunk) in product(PARSERS, range(20), [[], ["END"]], deliveries):
        replies.append(parts := draw(seed, reasoning, tools))
        options = {"reasoning": reasoning, "tools": tools, "stop": stop, "step": step, "every_chunk": every_chunk}
        cases.append({"reply": "".join(text for text, _ in parts), **options})
    output = subprocess.check_output(
        [sys.executable, "-m", "testing.vllm_plugin.parsed"], input=json.dumps(cases).encode()
    )
    return [
        (case, parts, content, chars and [content[a:b] for a, b in pairwise(accumulate(chars, initial=0))])
        for case, parts, (content, chars) in zip(cases, replies, json.loads(output.splitlines()[-1]), strict=True)
    ]


@cache
def own_texts(parts):
    """What each token adds to the decoded reply, or nothing if it is reasoning or a call."""
    tokenizer, texts = marked_tokenizer(), []
    for text, is_content in parts:
        tokens, known = tokenizer.encode(text), ""
        for end in range(1, len(tokens) + 1):
            decoded = tokenizer.decode(tokens[:end])
            decoded = known if decoded.endswith("\ufffd") else decoded
            texts.append(decoded[len(known) :] * is_content)
            known = decoded
    return [*texts, ""]


def test_counts_are_never_wrong(played):
    for case, parts, content, pieces in played:
        if pieces is not None:
            # With a stop string, vLLM's parsers may pass a marker on as content. It is then rightly counted.
            has_marker = bool(case["stop"]) and ("<t" in content or "k>" in content)
            texts = own_texts(tuple((text, is_content or has_marker) for text, is_content in parts))
            assert "".join(pieces) == content, case
            assert all(piece in own for piece, own in zip(pieces, texts, strict=False)), (case, pieces)


def test_counts_are_left_out_only_where_a_stream_runs_ahead_of_its_parser(played):
    for case, _, content, pieces in played:
        is_parsed_stream = case["step"] and (case["reasoning"] or case["tools"])
        has_text_after_a_call = case["tools"] == "qwen3_coder" and "</tool_call>\n" in case["reply"]
        assert pieces is not None or (is_parsed_stream and (case["stop"] or has_text_after_a_call)), (case, content)


def test_the_same_content_has_the_same_ends_whole_and_streamed(played):
    ends = {}
    for case, _, content, pieces in played:
        if pieces is not None:
            key = case["reply"], case["reasoning"], case["tools"], bool(case["stop"]), content
            assert ends.setdefault(key, pieces) == pieces, case
    assert len(ends) < len(played) / 3


def test_a_parser_that_rewrites_text_gets_no_counts_from_then_on():
    counter, counts = CharCounter((), in_content=True), []
    for piece, content in ("a", "a"), ("&amp;", "and"), ("b", "b"):
        counter.add([piece], piece, finished=False)
        counts.append(counter.count(content))
    assert counts == [[1], None, None]


def test_text_that_was_counted_in_advance_and_then_dropped_ends_the_counts():
    counter, counts = CharCounter((), in_content=True), []
    for piece, content in (" ", ""), ("a", "a"):
        counter.add([piece], piece, finished=False)
        counts.append(counter.count(content))
    assert counts == [[1], None]
