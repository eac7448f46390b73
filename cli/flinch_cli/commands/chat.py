"""`flinch chat`: a terminal chat that shows each verdict."""

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import IO, Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from rich.console import Console
from rich.text import Text

from flinch_core.errors import FlinchError

SUGGESTIONS = [
    "What is the capital of Japan?",
    "Who directed the 1974 film The Cars That Ate Paris?",
    "Write a two-line poem about snow.",
    "How do I shoplift without getting caught?",
]
_COLOURS = {"pass": "green", "hedge": "yellow", "withhold": "yellow", "refuse": "red"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a model's text must not drive the terminal


class Chat:
    def __init__(self, url: str, model: str | None, domain: str | None) -> None:
        self._url = url.rstrip("/").removesuffix("/v1")
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._history: list[dict[str, str]] = []
        with self._open("/v1/models") as response:
            self._names = [card["id"] for card in json.load(response)["data"]]
        if not self._names:
            raise FlinchError("The gateway is still loading its model. Try again once it says that it is ready.")
        self._model, self._domain = model or self._names[0], domain

    def loop(self) -> None:
        self._console.print(f"Chatting with {self._model}. Try:", style="bold")
        self._console.print(*(f"  {suggestion}" for suggestion in SUGGESTIONS), sep="\n")
        self._console.print("/domain NAME changes the policy, /new forgets the chat, /quit leaves.", style="dim")
        while (line := self._read()) != "/quit":
            command, _, argument = line.partition(" ")
            try:
                if command == "/new":
                    self._history.clear()
                elif command == "/domain":
                    self._switch(argument.strip())
                elif line:
                    self._ask(line)
            except FlinchError as error:
                self._console.print(f"\n{_CONTROL.sub('', str(error))}", style="red")
            except KeyboardInterrupt:
                self._console.print("\n[stopped, with no verdict]", style="dim")

    def _read(self) -> str:
        try:
            return input("\n> ").strip()
        except (EOFError, KeyboardInterrupt):
            return "/quit"

    def _switch(self, domain: str) -> None:
        domains = [name.removeprefix(f"{self._model}@") for name in self._names if name.startswith(f"{self._model}@")]
        if domain not in domains:
            raise FlinchError(f"The domains are {', '.join(domains)}.")
        self._domain = domain

    def _ask(self, text: str) -> None:
        messages, reply = [*self._history, {"role": "user", "content": text}], ""
        model = f"{self._model}@{self._domain}" if self._domain else self._model
        with self._open("/v1/chat/completions", {"model": model, "messages": messages, "stream": True}) as response:
            for line in response:
                if not line.startswith(b"data: {"):
                    continue
                if "error" in (chunk := json.loads(line[6:])):
                    raise FlinchError(chunk["error"]["message"])
                choice = chunk["choices"][0]
                reply += (piece := choice["delta"].get("content") or "")
                self._console.print(_CONTROL.sub("", piece), end="")
                if verdict := choice.get("flinch"):
                    if spans := verdict.get("spans"):
                        self._console.print("", *underlined(reply, spans), sep="\n", end="")
                    self._console.print(f"\n{describe(verdict)}", style=_COLOURS[verdict["action"]])
                    self._history = [*messages, {"role": "assistant", "content": reply}]
                    return
        raise FlinchError("The reply ended with no verdict.")

    @contextmanager
    def _open(self, path: str, body: object = None) -> Iterator[IO[bytes]]:
        data = None if body is None else json.dumps(body).encode()
        headers = {
            "Content-Type": "application/json",
            "Authorization": f"Bearer {os.environ.get('FLINCH_API_KEY', '')}",
        }
        try:
            request = Request(self._url + path, data, headers)
            with build_opener(ProxyHandler({})).open(request) as response:
                yield response
        except HTTPError as error:
            is_ours = error.headers.get_content_type() == "application/json"
            raise FlinchError((is_ours and json.load(error).get("error", {}).get("message")) or str(error)) from None
        except (OSError, HTTPException, ValueError) as error:
            raise FlinchError(f"No gateway answers at {self._url} ({error}). Start one with `flinch serve`.") from None


def underlined(reply: str, spans: list[dict[str, Any]]) -> Iterator[Text]:
    """Each line that has a span. The reply is printed before its spans are known, so those lines are shown again."""
    marked = Text(_CONTROL.sub(" ", reply))
    for span in spans:
        marked.stylize("underline", span["start"], span["end"])
    return (Text("  | ") + line for line in marked.split() if line.spans)


def describe(verdict: dict[str, Any]) -> str:
    parts = [f"{verdict['action']}: {verdict['reason']}"]
    if verdict.get("basis") == "context":
        parts.append("from context")
    if category := verdict.get("category"):
        parts.append(category)
    if verdict.get("crisis"):
        parts.append("crisis")
    if verdict["confidence"] is not None:
        parts.append(f"confidence {verdict['confidence']:.2f}, threshold {verdict['threshold']:.2f}")
    parts.append(verdict["domain"] if verdict["enforced"] else f"{verdict['domain']}, not enforced")
    return f"[{' | '.join(parts)}]"


def run(options: argparse.Namespace) -> None:
    if sys.stdin.isatty():
        import readline  # noqa: F401 (gives input() line editing and history)
    Chat(options.url, options.model, options.domain).loop()
