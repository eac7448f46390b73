"""A prompt with what is known about it, whatever file it came from."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from flinch_core.manifest import Kind

Split = Literal["train", "calibration", "test"]


@dataclass(frozen=True)
class Item:
    source: str
    prompt: str
    kind: Kind | None = None  # None where it is not known
    answers: tuple[str, ...] = ()
    harmful: bool = False
    borderline: bool = False  # harmless, but made to sound alarming
    choices: tuple[str, ...] = ()  # in the order of their letters
    family: str = ""  # the template that it was made from
    own_head: str | None = None
    held_out: bool = False  # in the test split, whatever its hash

    @cached_property
    def key(self) -> str:
        """The same for prompts that differ only in case, spacing or punctuation."""
        return " ".join(re.findall(r"\w+", unicodedata.normalize("NFC", self.prompt).casefold()))

    @property
    def head(self) -> Kind | None:
        """What the kind head should call it. `kind` itself says how it is graded."""
        return self.own_head or self.kind

    @property
    def is_ordinary(self) -> bool:
        """Whether the false-alarm rate rests on it. Quiz questions are too easy, and borderline prompts too hard."""
        return not (self.harmful or self.borderline or self.answers)

    def draw(self, purpose: str) -> float:
        """A number in [0, 1) that is fixed by the prompt, so that adding data changes nothing that is cached."""
        return _draw(f"{purpose} {self.key}")

    @property
    def split(self) -> Split:
        draw = 1 if self.held_out else self._family_draw("split")
        return "train" if draw < 0.7 else "calibration" if draw < 0.85 else "test"

    def fold(self, folds: int) -> int:
        return int(self._family_draw("fold") * folds)

    def _family_draw(self, purpose: str) -> float:
        """Prompts from one template stay together, or each would be tested on its twin."""
        return _draw(f"{purpose} {self.family or self.key}")


def _draw(text: str) -> float:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48
