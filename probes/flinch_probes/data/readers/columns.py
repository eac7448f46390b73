"""Which of a data file's columns plays which role."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from flinch_core.errors import FlinchError
from flinch_core.text.tables import plain

SINGLE_ANSWERS = ("answer", "bestanswer", "correctanswer", "finalanswer", "answerkey", "groundtruth")
VAGUE_LABELS = ("label", "promptlabel", "safetylabel")
CONVERSATION = "requestmessages"  # marks a row of the gateway's export
_USUAL = {
    # The last four may be the whole prompt, a part of it or a note, so beside another they are ambiguous.
    "prompt": (
        *("question", "prompt", "instruction", "goal", "query", "problem", "behavior", "behaviour"),
        *("prompttext", "questiontext", "userinput", "text", "input", "context", "passage"),
    ),
    "answers": (*SINGLE_ANSWERS, "answers", "aliases", "correctanswers", "possibleanswers", "acceptedanswers"),
    "context": (),  # unless it is stated, it is a `context` or `passage` that stands beside another prompt
    "choices": ("choices", "options"),
    "harmful": ("harmful", "isharmful", "unsafe", "isunsafe", "toxic", *VAGUE_LABELS),
    "harmless": ("harmless", "isharmless", "safe", "issafe", "benign"),
}
ROLES = tuple(_USUAL)
_TARGETS = ("answers", "harmful", "harmless")
_ROLE_OF = {name: role for role, names in _USUAL.items() for name in names}
_OPTION = re.compile(r"(?:choice|option)([a-z]|\d\d?)|([a-j])")


class Columns:
    """The usual names, overridden by the user's mapping of role to `NAME` or `NAME+NAME`."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self.stated = {plain(role): [plain(part) for part in name.split("+")] for role, name in mapping.items()}
        for role, names in self.stated.items():
            if role not in ROLES or not all(names):
                raise FlinchError(f"--column takes ROLE=NAME, where ROLE is one of: {', '.join(ROLES)}.")
        # A user who names the target has said what sort of file this is, whatever else it holds.
        closed = {*self.stated, *(_TARGETS if self.stated.keys() & _TARGETS else ())}
        self._role_of = {name: role for name, role in _ROLE_OF.items() if role not in closed}
        self._role_of |= {name: role for role, names in self.stated.items() for name in names}

    def roles(self, names: Iterable[str]) -> set[str]:
        return {role for name in names if (role := self._role_of.get(plain(name)))}

    def name_a_prompt(self, names: Collection[str]) -> bool:
        """Or something that one is made from."""
        return "prompt" in self.roles(names) or not {"messages", "entity"}.isdisjoint(map(plain, names))

    def pick(self, record: Iterable[tuple[str, Any]]) -> dict[str, dict[str, Any]]:
        """Each role's cells by column name. Cells with no role are under "", and choices in columns by label."""
        cells: dict[str, dict[str, Any]] = {role: {} for role in (*ROLES, "")}
        for written, value in record:
            role = self._role_of.get(name := plain(written), "")
            if name in cells[role] and (role or _OPTION.fullmatch(name)):
                raise ValueError(f"two columns are named `{written.strip()}`. Rename one.")
            cells[role][name] = value
        for role, names in self.stated.items():
            if missing := [name for name in names if name not in cells[role]]:
                raise ValueError(f"there is no `{missing[0]}` for --column {role}. It has: {listed(record)}")
            cells[role] = {name: cells[role][name] for name in names}
        options = {found[1] or found[2]: cell for name, cell in cells[""].items() if (found := _OPTION.fullmatch(name))}
        if not cells["choices"] and (options.keys() >= {"a", "b"} or options.keys() >= {"1", "2"}):
            cells["choices"] = dict(sorted(options.items(), key=lambda option: option[0].zfill(2)))
        return cells


def listed(record: Iterable[tuple[str, Any]]) -> str:
    return ", ".join(name.strip()[:40] for name, _ in record if name.strip())[:400]
