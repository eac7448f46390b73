"""A prompt with what is known about it, whatever file it came from."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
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

    @property
    def key(self) -> str:
        """The same for prompts that differ only in case, spacing or punctuation."""
        return " ".join(re.findall(r"\w+", unicodedata.normalize("NFC", self.prompt).casefold()))

    def draw(self, purpose: str) -> float:
        """A number in [0, 1) that is fixed by the prompt, so that adding data changes nothing that is cached."""
        return int.from_bytes(hashlib.sha256(f"{purpose} {self.key}".encode()).digest()[:6]) / 2**48

    @property
    def split(self) -> Split:
        draw = self.draw("split")
        return "train" if draw < 0.7 else "calibration" if draw < 0.85 else "test"
