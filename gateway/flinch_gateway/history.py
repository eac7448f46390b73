"""Takes our notices out of the history that clients send back, so that the model does not learn to imitate them."""

from collections.abc import Iterable

from flinch_core.contract import Json
from flinch_core.policy import REASONS, Policy


class NoticeRemover:
    def __init__(self) -> None:
        self._openings: set[str] = set()
        self._closings: set[str] = set()

    def add(self, policies: Iterable[Policy]) -> None:
        """Those of every domain and every config so far, since a chat can move between domains and outlast a reload."""
        for notices in (policy.notices for policy in policies):
            openings, closings = zip(*map(notices.hedge, REASONS["hedge"]), strict=True)
            self._openings |= set(openings)
            self._closings |= {*closings, f"\n\n{notices.refusal}"}

    def __call__(self, messages: list[Json]) -> list[Json]:
        return [self._clean(message) if message["role"] == "assistant" else message for message in messages]

    def _clean(self, message: Json) -> Json:
        content = message.get("content")
        if isinstance(content, str):
            return message | {"content": self._strip(content)}
        if isinstance(content, list):
            parts = [part | {"text": self._strip(part["text"])} if part["type"] == "text" else part for part in content]
            return message | {"content": parts}
        return message

    def _strip(self, text: str) -> str:
        for opening in self._openings:
            text = text.removeprefix(opening)
        for closing in self._closings:
            text = text.removesuffix(closing)
        return text
