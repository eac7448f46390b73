"""Reads a finished answer with the grounding head or the claims head."""

from typing import NamedTuple

import numpy as np

from flinch_core.gating.scores import Scores
from flinch_core.gating.spans import token_ends
from flinch_core.heads.claims import ClaimsHead
from flinch_core.heads.grounding import GroundingHead
from flinch_core.heads.pooling import Array, sigmoid
from flinch_core.heads.span import Answer
from flinch_core.text.conversation import Conversation


class Reply(NamedTuple):
    text: str
    chars: list[int] | None  # for each row, if the engine has said
    conversation: Conversation


class Check(NamedTuple):
    parts: list[tuple[int, int, float]]  # the start, end and confidence of each
    is_whole: bool  # false where the answer ran on beyond the rows that were read
    score: float | None = None  # the chance that all that was read is supported


def answer_of(text: str, chars: list[int] | None, rows: int, read: int) -> Answer | None:
    """The first `read` tokens of an answer that is the last `rows` of the reply's. None if some text has no token."""
    if chars is None or sum(chars) < len(text):
        return None
    ends = token_ends(chars, text)[len(chars) - rows :][:read]
    return Answer(text[: ends[-1]], ends)


def check(head: GroundingHead | ClaimsHead, scores: Scores, reply: Reply) -> Check | None:
    rows = scores.rows_of(head)
    if not (answer := answer_of(reply.text, reply.chars, scores.rows, len(rows.table))):
        return None
    parts, score = head.parts(rows, answer, reply.conversation), None
    confidences: Array = 0.5 + 0.5 * np.tanh(head.logits(parts) / 2)
    if isinstance(head, GroundingHead):
        score = round(sigmoid(head.reply_logit(head.reply_features(rows, answer, parts, reply.conversation))), 4)
    scored = [(*place, confidence) for place, confidence in zip(parts.ranges, confidences.tolist(), strict=True)]
    return Check(scored, len(answer.text) == len(reply.text), score)
