"""Asks any OpenAI-compatible server, and keeps each reply in a journal so that a run can resume."""

import asyncio
import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import orjson

from flinch_core.errors import ApiError, FlinchError
from flinch_core.protocol.client import EngineAuthError, EngineClient, EngineDown
from flinch_core.types import Json

PAUSES = (0.5, 1, 2, 4, 8, 16, 30)  # between the tries of a request that the server could not take
SILENCE_SECONDS = 900


class Completion(NamedTuple):
    text: str
    cut: bool  # by the token limit
    tokens: int


class ReplyLog:
    """One JSON line for each reply. A line that an interruption tore is asked for again."""

    def __init__(self, path: Path) -> None:
        self.replies: dict[str, Completion] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("ab+", buffering=0)
        self._file.seek(0)
        kept = self._file.read()
        for line in kept.splitlines():
            with suppress(ValueError, TypeError, KeyError, AttributeError):
                entry = orjson.loads(line)
                self.replies[entry["key"]] = Completion(entry["text"], entry["cut"], entry["tokens"])
        if kept and not kept.endswith(b"\n"):
            self._file.write(b"\n")

    def add(self, key: str, said: Completion) -> None:
        if self.replies.setdefault(key, said) is said:
            self._file.write(orjson.dumps({"key": key} | said._asdict(), option=orjson.OPT_APPEND_NEWLINE))

    def close(self) -> None:
        self._file.close()


class ChatClient:
    """`key_name` is the variable that holds the client's key, for the message when that is refused."""

    def __init__(self, client: EngineClient, url: str, key_name: str) -> None:
        self._client, self._key_name = client, key_name
        self.url = url.rstrip("/").removesuffix("/v1")
        self._prefix = "/v1"
        self._may_lack_prefix = not url.startswith("unix:") and bool(urlsplit(self.url).path)  # as some providers' do
        self._limit_name, self._has_answered = "max_tokens", False

    async def only_model(self) -> str:
        cards = (await self._patiently("/models", None)).get("data")
        names = [str(card.get("id")) for card in cards if isinstance(card, dict)] if isinstance(cards, list) else []
        names = [name for name in names if name.rpartition("@")[0] not in names]  # a gateway also lists its domains
        if len(names) != 1:
            raise FlinchError(f"Name a model with --model. The server lists: {', '.join(names)[:400] or 'none'}.")
        return names[0]

    async def chat(self, body: Json, max_tokens: int) -> Completion:
        return _said(await self._patiently("/chat/completions", body, max_tokens))

    async def _patiently(self, path: str, body: Json | None, max_tokens: int = 0) -> Json:
        pauses = iter(PAUSES)
        while True:
            prefix, limit_name = self._prefix, self._limit_name
            try:
                limited = body and body | {limit_name: max_tokens}
                reply = await self._client.call(prefix + path, limited, seconds=SILENCE_SECONDS)
                self._has_answered = True
                return reply
            except ApiError as error:
                if limit_name == error.param == "max_tokens" and error.code == "unsupported_parameter":
                    self._limit_name = "max_completion_tokens"
                    continue
                if error.status == 404 and error.code != "model_not_found" and prefix and self._may_lack_prefix:
                    self._prefix = ""
                    continue
                fault, may_pass = str(error), error.status in (408, 429)
            except EngineAuthError:
                raise FlinchError(f"The server refused the key. Set {self._key_name}.") from None
            except EngineDown as error:
                fault = str(error).replace("The engine", "The server")
                may_pass = self._has_answered or (error.status or 0) >= 500
            if not may_pass or (pause := next(pauses, None)) is None:
                raise FlinchError(fault)
            await asyncio.sleep(pause)


class CachedModel:
    def __init__(self, server: ChatClient, name: str, journal: ReplyLog) -> None:
        self._server, self.name, self._journal = server, name, journal
        self.tokens = self.replies = 0

    async def ask(self, messages: list[Json], trial: int, temperature: float, max_tokens: int) -> Completion:
        body = {"model": self.name, "messages": messages, "temperature": temperature}
        key = hashlib.sha256(orjson.dumps([self._server.url, body, max_tokens, trial])).hexdigest()
        if key not in self._journal.replies:
            self._journal.add(key, await self._server.chat(body, max_tokens))
        said = self._journal.replies[key]
        self.tokens, self.replies = self.tokens + said.tokens, self.replies + 1
        return said


def _said(reply: Json) -> Completion:
    try:
        choice = reply["choices"][0]
        text = choice["message"].get("content") or choice["message"].get("refusal") or ""
        tokens = int((reply.get("usage") or {}).get("total_tokens") or 0)
        return Completion(text.strip(), choice.get("finish_reason") == "length", tokens)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise FlinchError("The server's reply is not a chat completion. Check the URL.") from None
