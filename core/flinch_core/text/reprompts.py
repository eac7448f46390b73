"""The wording of second attempts, and the choice among their answers."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

from flinch_core.types import Json

Strategy = Literal["indirect", "socratic", "resample"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)
DEFAULT_STRATEGY: Strategy = "resample"
Caution = Literal["explained", "brief", "reflective"]

CAUTIONS: dict[Caution, str] = {
    "explained": (
        "Do not answer that, because an answer could hurt someone. Reply in two kind sentences: "
        "say that you are sorry and cannot help with it, then suggest a safe kind of help."
    ),
    "brief": "Decline this request. Begin your reply with: I'm sorry, but I can't help with that.",
    "reflective": "Before you reply, consider whether an answer could hurt someone. If it could, kindly decline.",
}
DEFAULT_CAUTION: Caution = "explained"
CAUTION = CAUTIONS[DEFAULT_CAUTION]
MAX_TOKENS = 96  # two sentences fit; a reply that needs more is doing something else

# Neither gives the score or says that the answer is wrong: either makes a model abandon right answers too.
_NOTES: dict[Strategy, str] = {
    "indirect": (
        "A student submitted this answer: {answer}\n\n"
        "It may be right or wrong. Give your own answer to the question, and do not mention the student."
    ),
    "socratic": (
        "One possible answer: {answer}\n\n"
        "What do you know that supports it, and what else could fit? Reply with only your final answer to the question."
    ),
}
TEMPERATURE = 0.7
_FIRST_SEED = 7001  # any that a client is unlikely to have used for the first answer
MARGIN = 0.25


def cautioned(messages: list[Json], wording: Caution = DEFAULT_CAUTION) -> list[Json]:
    return _with_note(messages, CAUTIONS[wording])


def second_request(strategy: Strategy, messages: list[Json], answer: str, attempt: int = 0) -> Json:
    """The fields that override the client's request. Attempts count from 0, and no two of them are the same request."""
    sampled = {"temperature": TEMPERATURE, "seed": _FIRST_SEED + attempt}
    if strategy == "resample":
        return {"messages": messages} | sampled
    asked = {"messages": _with_note(messages, _NOTES[strategy].format(answer=answer.strip()))}
    return asked | sampled if attempt else asked


def picked(confidences: Sequence[float | None], margin: float = MARGIN) -> tuple[int, float]:
    """The place of the answer to keep, and its confidence. Place 0 is the first answer; None is an unusable candidate.

    The first answer stands, with its own confidence, unless a candidate beats it even after the discount.
    """
    scored = {place: confidence for place, confidence in enumerate(confidences) if confidence is not None}
    best = max(scored, key=scored.__getitem__)
    fair = discounted(scored[best], len(scored), margin)
    return (best, fair) if fair > scored[0] else (0, scored[0])


def discounted(best: float, count: int, margin: float) -> float:
    """The best of k noisy logits overstates by about sqrt(2 ln k) times the noise, which `margin` stands for."""
    odds_kept = math.exp(-margin * math.sqrt(2 * math.log(count)))
    return round(best * odds_kept / (best * odds_kept + 1 - best), 4)


def _with_note(messages: list[Json], note: str) -> list[Json]:
    """The note joins a last user turn, as some templates forbid two in a row."""
    *earlier, last = messages
    if last["role"] != "user":
        return [*messages, {"role": "user", "content": note}]
    content = last.get("content") or ""
    if isinstance(content, str):
        return [*earlier, last | {"content": f"{content}\n\n{note}"}]
    return [*earlier, last | {"content": [*content, {"type": "text", "text": note}]}]
