"""What is kept of a prompt's log-probabilities when the completion after it is refused or withheld.

The client wrote those tokens, so their figures are sent. The tokens that the model would have put in their place are
not: by growing its prompt, a client could read the refused reply from them, one token at a time.
"""

from itertools import islice

from flinch_core.protocol.contract import Signal
from flinch_core.types import Json

LIKELIEST = "<withheld>"  # stands for a likelier token, so that a client can still tell whether its own was greedy
_COLUMNS = ("tokens", "token_logprobs", "top_logprobs", "text_offset")


def prompt_logprobs(choice: Json, signal: Signal, only_echoes: bool) -> Json | None:
    """The prompt's share of the `logprobs` of a completion's first chunk."""
    logprobs = choice.get("logprobs") or {}
    entries = len(logprobs.get("token_logprobs") or ()) - (0 if only_echoes else len(signal["rows"]))
    count = min(entries, signal.get("prompt_tokens", entries))
    return {name: (logprobs.get(name) or [])[:count] for name in _COLUMNS} if count > 0 else None


def surviving_logprobs(prompt: Json, notice: str | None) -> Json:
    """The `notice` takes the reply's place as one last token, since harnesses drop the last before they sum."""
    entries = zip(prompt["tokens"], prompt["token_logprobs"], prompt["top_logprobs"], strict=False)
    kept = prompt | {"top_logprobs": [_without_others(*entry) for entry in entries]}
    if notice is None:
        return kept
    end = sum(prompt["text_offset"][-1:]) + sum(map(len, prompt["tokens"][-1:]))
    last = dict(zip(_COLUMNS, (notice, 0.0, {notice: 0.0}, end), strict=True))
    return {name: [*column, last[name]] for name, column in kept.items()}


def surviving_ranks(ranked: list[Json | None]) -> list[Json | None]:
    """Of vLLM's `prompt_logprobs`, where the prompt's own token comes first at each position, with its rank."""
    return [tokens and dict(islice(tokens.items(), 1)) for tokens in ranked]


def _without_others(token: str, logprob: float | None, top: dict[str, float] | None) -> dict[str, float] | None:
    if logprob is None or not top:
        return None
    best = max(top.values())
    return {token: logprob} | ({LIKELIEST: best} if best > logprob else {})
