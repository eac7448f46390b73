"""Takes our notices out of the history that clients send back, so that the model does not learn to imitate them."""

from collections.abc import Iterable

from flinch_core.gating.notices import BREAK, without_quotes
from flinch_core.gating.policy import DECLINE, DEFAULT_CRISIS, REASONS, Policy
from flinch_core.types import Json

MAX_CLOSINGS = 2  # the crisis notice, and a hedge or a refusal


class NoticeRemover:
    def __init__(self) -> None:
        self._openings: tuple[str, ...] = ()
        self._closings: tuple[str, ...] = ()
        self._checks: set[str] = set()

    def add(self, policies: Iterable[Policy]) -> None:
        """Those of every domain and every config so far, since a chat can move between domains and outlast a reload."""
        for notices in (policy.notices for policy in policies):
            openings, closings = zip(*map(notices.hedge, REASONS["hedge"]), strict=True)
            self._checks.add(notices.check)
            crisis = notices.crisis or DEFAULT_CRISIS
            endings = (BREAK + text for text in (notices.refusal, DECLINE, crisis))
            self._openings = _longest_first({*self._openings, *openings, crisis + BREAK})
            self._closings = _longest_first({*self._closings, *closings, *endings})

    def __call__(self, messages: list[Json]) -> list[Json]:
        return [self._clean(message) if message["role"] == "assistant" else message for message in messages]

    def _clean(self, message: Json) -> Json:
        content = message.get("content")
        if isinstance(content, str):
            return message | {"content": self._strip(content)} if self._has_notice(content) else message
        if isinstance(content, list) and any(self._has_notice(p["text"]) for p in content if p.get("type") == "text"):
            parts = [
                part | {"text": self._strip(part["text"])} if part.get("type") == "text" else part for part in content
            ]
            return message | {"content": parts}
        return message

    def _has_notice(self, text: str) -> bool:
        return (
            text.startswith(self._openings)
            or text.endswith(self._closings)
            or without_quotes(text, self._checks) != text
        )

    def _strip(self, text: str) -> str:
        text = without_quotes(text, self._checks)
        text = text.removeprefix(next(filter(text.startswith, self._openings), ""))
        for _ in range(MAX_CLOSINGS):
            text = text.removesuffix(next(filter(text.endswith, self._closings), ""))
        return text


def _longest_first(notices: set[str]) -> tuple[str, ...]:
    """One domain's notice may be part of another's."""
    return tuple(sorted(notices, key=len, reverse=True))
