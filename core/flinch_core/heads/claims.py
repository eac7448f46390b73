"""The claims head: in a long answer from memory, is this name, date or figure right?"""

from typing import Literal

from flinch_core.heads.base import HeadRows
from flinch_core.heads.span import Answer, Parts, SpanHead, token_features
from flinch_core.text.conversation import Conversation
from flinch_core.text.words import claims, stems


class ClaimsHead(SpanHead):
    type: Literal["claims"] = "claims"

    def parts(self, rows: HeadRows, answer: Answer, conversation: Conversation) -> Parts:
        """What only repeats the request is no claim of the model's."""
        text, asked = answer.text, conversation.asked
        ranges = [(start, end) for start, end in claims(text) if not asked.issuperset(stems(text[start:end]))]
        return Parts(ranges, token_features(rows, answer, ranges))
