"""What a reply is checked against, word by word: a document, a table of facts, or labelled spans."""

from typing import NamedTuple

from flinch_core.text.conversation import Basis

Range = tuple[int, int]  # of characters, the end left out


class Evidence(NamedTuple):
    """A prompt that has this teaches the grounding or the claims head, and no other."""

    basis: Basis
    context: str = ""  # to be put somewhere in the conversation
    history: bytes = b"[]"  # the messages before the prompt, as JSON
    messages: bytes = b""  # or the whole conversation as JSON, which is sent as it is
    answers: tuple[str, ...] = ()
    answerable: bool = True
    reply: str | None = None  # to be replayed, in place of the model's own
    spans: tuple[Range, ...] | None = None  # the false or unsupported parts of that reply
    entity: str = ""
    entity_type: str = ""
    facts: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each one's name and true values. A made-up entity has none

    @property
    def needs_judge(self) -> bool:
        """No rule can label its reply."""
        if self.reply is not None:
            return self.spans is None
        return self.answerable and not (self.entity or any(len(answer.split()) <= 8 for answer in self.answers))
