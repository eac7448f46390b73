"""The grounding head: does what the conversation supplied support this reply, and each of its words?"""

import math
from itertools import pairwise
from typing import Literal

import numpy as np

from flinch_core.heads.base import HeadRows
from flinch_core.heads.correctness import CalibrationTable
from flinch_core.heads.pooling import Array
from flinch_core.heads.span import HAS_SEEN, PREDICTS, Answer, Parts, SpanHead, token_features, weighted
from flinch_core.text.conversation import Conversation
from flinch_core.text.not_stated import says_not_stated
from flinch_core.text.words import FUNCTION_WORDS, WORD, stem

_NEIGHBOURS = 4  # words on each side


class GroundingHead(SpanHead):
    type: Literal["grounding"] = "grounding"
    reply_coefficients: dict[str, float]  # of the logistic model that gives the whole reply's confidence
    table: CalibrationTable

    def parts(self, rows: HeadRows, answer: Answer, conversation: Conversation) -> Parts:
        """Every word but those such as "the" and "of"."""
        found = list(WORD.finditer(answer.text))
        lowered = [word[0].lower() for word in found]
        words = [stem(word) for word in lowered]
        given, given_pairs = conversation.shared(words)
        pairs = [False, *(pair in given_pairs for pair in pairwise(words)), False]
        kept = [place for place, word in enumerate(lowered) if word not in FUNCTION_WORDS]
        ranges = [found[place].span() for place in kept]
        features = token_features(rows, answer, ranges) | {
            "is_given": np.array([words[place] in given for place in kept], float),
            "given_pairs": np.array([pairs[place] + pairs[place + 1] for place in kept], float),
            "is_asked": np.array([words[place] in conversation.asked for place in kept], float),
        }
        near = {f"near_{name}": _near(features[name]) for name in ("has_seen", "is_given", "given_pairs")}
        return Parts(ranges, features | near)

    def reply_features(
        self, rows: HeadRows, answer: Answer, parts: Parts, conversation: Conversation
    ) -> dict[str, float]:
        logits = self.logits(parts) if parts.ranges else np.zeros(1)
        return {
            "lowest": float(logits.min()),
            "mean": float(logits.mean()),
            "opening": float(rows.outputs[0, PREDICTS]),
            "has_seen": float(rows.outputs[:, HAS_SEEN].mean()),
            "mean_logprob": float(rows.logprob.mean()),
            "overlap": float(parts.features["is_given"].mean()) if parts.ranges else 0,
            "request_given": conversation.request_given,
            "not_stated": float(says_not_stated(answer.text)),
            "log_length": math.log(len(rows.table)),
        }

    def reply_logit(self, features: dict[str, float]) -> float:
        return float(weighted(features, self.reply_coefficients))


def _near(values: Array) -> Array:
    """The mean of each value and its neighbours."""
    sums, places = np.concatenate([[0], values.cumsum()]), np.arange(len(values))
    low, high = np.maximum(places - _NEIGHBOURS, 0), np.minimum(places + _NEIGHBOURS + 1, len(values))
    return (sums[high] - sums[low]) / (high - low)
