"""How models mark their reasoning, under the names of vLLM's parsers."""

import re
from typing import NamedTuple


class Format(NamedTuple):
    openings: tuple[str, ...]
    closings: tuple[str, ...]

    @property
    def opening_pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self.openings)))

    @property
    def closing_pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self.closings)))


_THINK = Format(("<think>",), ("</think>",))

FORMATS = {
    "deepseek_r1": _THINK,
    "glm45": _THINK,
    "granite": Format(
        ("Here is my thought process:", "Here's my thought process:"), ("Here is my response:", "Here's my response:")
    ),
    "granite_thinking_parser": _THINK,
    "nemotron_v3": _THINK,
    "olmo3": _THINK,
    "qwen3": _THINK,
}
