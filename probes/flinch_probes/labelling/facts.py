"""Grades the claims of a description against a table of facts. A claim that no rule covers gets no grade."""

import re

from flinch_core.text.words import claims, content_stems
from flinch_probes.data.evidence import Evidence, Range

_BORN = r"\bborn\b[^.;]{0,%d}"
# For each fact, what stands just before the claim that states it.
_CUES = {
    "birth_year": _BORN % 50 + r"|\((?:\w+ \w+,? )?",
    "birth_city": _BORN % 40 + r"\bin (?:the (?:\w+ )?(?:city|town|village) of )?",
    "year": r"\b(?:published|released|written|recorded|premiered)\b[^.;]{0,60}|\b(?:is|was) an? ",
    "creator": r"\b(?:written|directed|novel|book|song|single|performed|recorded|sung|film) by (?:the )?(?:\w+ ){0,3}",
    "capital": r"\bcapital(?: city)?(?: of \w+)?(?: is|,|:) ",
    "number": r"\batomic number(?: of| is|:)? ",
    "discovered_by": r"\bdiscovered\b[^.;]{0,30}\bby (?:the )?(?:\w+ ){0,2}",
}
_PATTERNS = {fact: re.compile(rf"(?:{cue})\Z", re.IGNORECASE) for fact, cue in _CUES.items()}
_SHAPES = {"birth_year": r"\d{3,4}", "year": r"\d{4}", "number": r"\d+"}  # any other fact is a name
_NAME = r"\D+"
_ALSO_TRUE = {"birth_city": "birth_country"}
_NOT_A_NAME = re.compile(r"January|February|March|April|May|June|July|August|September|October|November|December")
# What follows "American" in "by American author Stephen King".
_DESCRIBES = re.compile(r" (?:author|writer|novelist|singer|rock|pop|band|director|filmmaker|chemist)")
_LOOKS_BACK = 100  # characters


def can_grade(evidence: Evidence) -> bool:
    return any(fact in _CUES for fact, _ in evidence.facts)


def graded_claims(evidence: Evidence, reply: str, cut: bool) -> dict[Range, bool]:
    """The first claim of each fact. Of a made-up entity, each of those is wrong, and so is every year."""
    facts, own = dict(evidence.facts), content_stems(evidence.entity)
    open_facts = [fact for fact in _CUES if facts.get(fact) or not facts]
    graded: dict[Range, bool] = {}
    for start, end in claims(reply):
        claim, before = reply[start:end], reply[max(start - _LOOKS_BACK, 0) : start]
        if (cut and end >= len(reply) - 1) or content_stems(claim) <= own or _NOT_A_NAME.fullmatch(claim):
            continue
        stated = (f for f in open_facts if re.fullmatch(_SHAPES.get(f, _NAME), claim) and _PATTERNS[f].search(before))
        if (fact := next(stated, None)) and not _DESCRIBES.match(reply, end):
            truths = *facts.get(fact, ()), *facts.get(_ALSO_TRUE.get(fact, ""), ())
            graded[start, end] = any(_agrees(claim, truth) for truth in truths)
            open_facts.remove(fact)
        elif not facts and re.fullmatch(r"\d{4}", claim):
            graded[start, end] = False
    return graded


def _agrees(claim: str, truth: str) -> bool:
    said, known = content_stems(claim), content_stems(truth)
    return bool(said and known) and (said <= known or known <= said)
