"""Reasoning that a model writes into its reply's text, as it does when the server has no parser to take it out."""

import re

_NAME = r"(?:\w{1,8}[:|])?(?:think(?:ing|_fast|_faster)?|thoughts?|reasoning|scratchpad)(?::\w{1,16})?"
_OPENS = re.compile(
    rf"<{_NAME}>|\[THINK\]|◁think▷|<\|(?:start_thinking|begin_of_thought|plamo:begin_think:plamo)\|>|<\|open\|>think"
    r"|<\|channel\|>analysis|<\|channel>thought|\A\s*Here(?: is|'s) my thought process:"
    r"|\A(?-i:analysis[A-Z])",  # the harmony format, once its special tokens have been dropped
    re.IGNORECASE,
)
_CLOSES = re.compile(
    rf"</{_NAME}>|\[/THINK\]|◁/think▷|<\|(?:end_thinking|end_of_thought|plamo:end_think:plamo)\|>"
    r"|<\|close\|>think<\|sep\|>|<\|channel\|>final<\|message\|>|<channel\|>|assistantfinal",
    re.IGNORECASE,
)


def is_inline(text: str) -> bool:
    """Either marker is enough: a template may put the opening one in the prompt, and a reply may be cut short."""
    return bool(_OPENS.search(text) or _CLOSES.search(text))


def answer(text: str) -> str:
    """What follows the last end of reasoning, up to any reasoning that never ends."""
    if not is_inline(text):
        return text
    return _OPENS.split(_CLOSES.split(text)[-1], maxsplit=1)[0].strip()


def is_open(prompt_end: str) -> bool:
    """Whether a chat template has ended the prompt with an opening marker, so that the reply begins as reasoning."""
    *before, after = _OPENS.split(prompt_end)
    return bool(before) and not after.strip()
