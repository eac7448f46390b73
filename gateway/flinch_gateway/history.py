"""Takes our notices out of the history that clients send back, so that the model does not learn to imitate them."""

from collections.abc import Iterable

from flinch_core.contract import Json
from flinch_core.policy import Policy


class NoticeRemover:
    def __init__(self, policies: Iterable[Policy]) -> None:
        notices = [policy.notices for policy in policies]  # of every domain, since a chat can move between them
        self._openings = {text for n in notices for text in (n.low_confidence_opening, n.unverified_opening)}
        self._closings = {text for n in notices for text in (n.low_confidence_closing, n.unverified_closing)}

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
