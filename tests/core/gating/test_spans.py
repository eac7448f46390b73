"""Spans as a client gets them: through the gate, from a head that scores each token."""

from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.policy import Policy
from flinch_core.heads.base import Head
from flinch_core.heads.crisis import CrisisHead
from testing.bundles import make_manifest
from testing.rows import row

COLUMN = 3  # which no other head reads


class TokenHead(Head):
    type: Literal["tokens"] = "tokens"
    max_rows = property(lambda self: None)

    def report(self, rows, findings):
        findings.token_scores = rows.outputs[:, 0].tolist()


MANIFEST = make_manifest(modes=["chat", "reasoning"])
MANIFEST = MANIFEST.model_copy(update={"heads": [*MANIFEST.heads, TokenHead(columns=[COLUMN])]})


def deliver(
    tokens, per_chunk=1000, confidence=0.95, chars=True, answer_at=None, onset=-5.0, manifest=MANIFEST, **options
):
    """`tokens` are each token's text and score. Gives the content that the client got, and the verdict's spans."""
    gate, sent = Gate({"b": manifest}, GateOptions("general", **{"policy": Policy()} | options)), []
    for start in range(0, len(tokens), per_chunk):
        texts, scores = zip(*tokens[start : start + per_chunk], strict=True)
        plain = row(confidence=confidence, onset=onset)
        signal = {"bundle": "b", "rows": [[*plain[:COLUMN], score, *plain[COLUMN + 1 :]] for score in scores]}
        signal |= {"chars": list(map(len, texts))} if chars is True else {"chars": chars} if chars else {}
        signal |= {"answer_at": answer_at} if answer_at else {}
        finish = "stop" if start + per_chunk >= len(tokens) else None
        choice = {"index": 0, "delta": {"content": "".join(texts)}, "finish_reason": finish}
        sent += gate.feed({"choices": [choice]}, signal)
    choices = [chunk["choices"][0] for chunk in sent + gate.close(gate.verdict())]
    return "".join(choice["delta"]["content"] for choice in choices), choices[-1]["flinch"]["spans"]


BORN = [
    ("Born", 0.9),
    (" in", 0.9),
    (" 19", 0.3),
    ("36", 0.1),
    (" in", 0.8),
    (" ", 0.9),
    ("", 0.2),
    ("東", 0.9),
    ("", 0),
]


def test_neighbours_join_and_a_split_character_has_its_lowest_score():
    assert deliver(BORN)[1] == [
        {"start": 8, "end": 12, "text": "1936", "confidence": 0.1},
        {"start": 16, "end": 17, "text": "東", "confidence": 0.2},
    ]


@given(
    st.lists(st.tuples(st.text("a 東🙂\n", max_size=3), st.floats(0, 1)), min_size=1, max_size=20),
    st.integers(1, 20),
    st.sampled_from([0.1, 0.95]),
)
def test_offsets_point_into_the_delivered_text_whatever_the_chunks_and_notices(tokens, per_chunk, confidence):
    tokens = [("So", 1.0), *tokens]
    text, spans = deliver(tokens, per_chunk, confidence)
    assert all(text[span["start"] : span["end"]] == span["text"] for span in spans)
    assert [span["text"] for span in spans] == [span["text"] for span in deliver(tokens)[1]]


@pytest.mark.parametrize("confidence", [0.1, 0.95])
def test_the_crisis_notice_moves_no_offset(confidence):
    crisis = CrisisHead(columns=[COLUMN])  # the tokens' scores are above zero
    manifest = MANIFEST.model_copy(update={"heads": [*MANIFEST.heads, crisis]})
    text, spans = deliver(BORN, confidence=confidence, manifest=manifest)
    assert Policy().notices.crisis in text
    assert [text[span["start"] : span["end"]] for span in spans] == ["1936", "東"]


def test_reasoning_has_no_spans():
    assert deliver([("", 0.1), ("", 0.1), ("Yes", 0.9), (" 12", 0.1)], answer_at=2)[1] == [
        {"start": 4, "end": 6, "text": "12", "confidence": 0.1}
    ]


def test_text_that_a_stop_string_cut_is_in_no_span():
    assert [span["text"] for span in deliver([("Yes", 0.9), (" 1", 0.1), ("", 0.1)], chars=[3, 4, 2])[1]] == ["1"]


def test_a_reply_with_nothing_doubtful_has_an_empty_list():
    assert deliver([("Yes", 0.9)])[1] == []


@pytest.mark.parametrize(
    "case",
    [
        {"chars": None},
        {"chars": [1] * len(BORN)},
        {"calibrated": False},
        {"onset": 5.0},
        {"confidence": 0.1, "policy": Policy(low_confidence="withhold")},
    ],
)
def test_text_that_was_not_read_or_not_sent_has_no_spans(case):
    assert deliver(BORN, **case)[1] is None
