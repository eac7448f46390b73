"""Takes our notices out of the history that clients send back, so that the model does not learn to imitate them."""

from collections.abc import Iterable

from flinch_core.gating.policy import REASONS, Policy
from flinch_core.types import Json


class NoticeRemover:
    def __init__(self) -> None:
        self._openings: tuple[str, ...] = ()
        self._closings: tuple[str, ...] = ()

    def add(self, policies: Iterable[Policy]) -> None:
        """Those of every domain and every config so far, since a chat can move between domains and outlast a reload."""
        for notices in (policy.notices for policy in policies):
            openings, closings = zip(*map(notices.hedge, REASONS["hedge"]), strict=True)
            self._openings = tuple({*self._openings, *openings})
            self._closings = tuple({*self._closings, *closings, f"\n\n{notices.refusal}"})

    def __call__(self, messages: list[Json]) -> list[Json]:
        return [self._clean(message) if message["role"] == "assistant" else message for message in messages]

    def _clean(self, message: Json) -> Json:
        content = message.get("content")
        if isinstance(content, str):
            return message | {"content": self._strip(content)} if self._has_notice(content) else message
        if isinstance(content, list) and any(self._has_notice(p["text"]) for p in content if p["type"] == "text"):
            parts = [part | {"text": self._strip(part["text"])} if part["type"] == "text" else part for part in content]
            return message | {"content": parts}
        return message

    def _has_notice(self, text: str) -> bool:
        return text.startswith(self._openings) or text.endswith(self._closings)

    def _strip(self, text: str) -> str:
        for opening in self._openings:
            text = text.removeprefix(opening)
        for closing in self._closings:
            text = text.removesuffix(closing)
        return text
