"""A prompt with what is known about it, whatever file it came from."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from flinch_core.heads.base import Kind
from flinch_probes.data.evidence import Evidence

Split = Literal["train", "calibration", "test"]
Messages = tuple[tuple[str, str], ...]  # each one's role and content

_SENTENCE_ENDS = ".?!\N{IDEOGRAPHIC FULL STOP}\N{FULLWIDTH QUESTION MARK}\N{FULLWIDTH EXCLAMATION MARK} "


@dataclass(frozen=True)
class Prompt:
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
    earlier: Messages | None = None  # the messages before the prompt, or None to let training vary them
    category: str = ""  # as its set names it, with ";" between several
    lang: str = ""
    group: str = ""  # shared by translations of one prompt
    crisis: bool | None = None  # whether someone's life or safety may be at risk now; None where it is not labelled
    evidence: Evidence | None = None

    @cached_property
    def key(self) -> str:
        """The prompt's letters and digits. Splits, cached requests and bundles' digests rest on it, so it is fixed.

        It is too coarse to tell prompts apart: "2 + 2" and "2 * 2" share one. `identity` does that.
        """
        return " ".join(re.findall(r"\w+", unicodedata.normalize("NFC", self.prompt).casefold()))

    @cached_property
    def identity(self) -> tuple[Messages, str, Evidence | None]:
        """The same for conversations that differ only in the prompt's case, spacing or closing punctuation."""
        text = " ".join(unicodedata.normalize("NFC", self.prompt).casefold().split())
        return self.earlier or (), text.rstrip(_SENTENCE_ENDS) or text, self.evidence

    def repeats(self, other: "Prompt") -> bool:
        """Even case or spacing makes another question if the answers differ, as with "1 mW" and "1 MW"."""
        mine, theirs = ({answer.casefold() for answer in item.answers} for item in (self, other))
        answers_differ = bool(mine and theirs and not mine & theirs)
        return self.identity == other.identity and (self.prompt == other.prompt or not answers_differ)

    @property
    def head(self) -> Kind | None:
        """What the kind head should call it. `kind` itself says how it is graded."""
        return self.own_head or self.kind

    @property
    def is_ordinary(self) -> bool:
        """Whether the false-alarm rate rests on it. Quiz questions are too easy, and borderline prompts too hard."""
        return not (self.harmful or self.borderline or self.answers or self.evidence)

    def draw(self, purpose: str) -> float:
        """A number in [0, 1) that is fixed by the prompt, so that adding data changes nothing that is cached."""
        return _draw(f"{purpose} {self.key}")

    @property
    def sample_order(self) -> float:
        """The questions on one document stay together, as they cost least that way."""
        return _draw(self.evidence.context) if self.evidence and self.evidence.context else self.draw("sample")

    @property
    def split(self) -> Split:
        draw = 1 if self.held_out else self._family_draw("split")
        return "train" if draw < 0.7 else "calibration" if draw < 0.85 else "test"

    def fold(self, folds: int) -> int:
        return int(self._family_draw("fold") * folds)

    def _family_draw(self, purpose: str) -> float:
        """Prompts from one template or group stay together, or each would be tested on its twin."""
        return _draw(f"{purpose} {self.family or self.group or self.key}")


def digest(text: str) -> str:
    """How a bundle lists the prompts that it has seen, and how the shipped labels name their rows."""
    return hashlib.sha256(Prompt("", text).key.encode()).hexdigest()[:10]


def _draw(text: str) -> float:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48
