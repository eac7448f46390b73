"""The scripted engine as a process that can take load. It keeps no requests, and its rows fit the shipped bundle."""

import argparse
import asyncio
import signal
import time
from functools import cache

import orjson
from aiohttp import web

from flinch_core.bundle.manifest import Manifest
from flinch_core.heads.correctness import VALUE
from flinch_core.heads.harm import COMPLIES, LATER, ONSET, PROMPT
from flinch_core.heads.kind import KindHead
from flinch_core.protocol.openai import usage
from flinch_core.types import Json, Row
from flinch_engines.process.preflight import DEFAULT_MODEL
from flinch_probes import catalog
from testing.engines.scripted import ScriptedEngine
from testing.load.plays import MODEL, SCRIPT, TURN, Play, Plot

STRONG = 20.0  # a logit that settles a head
HEAD = {"id": "chatcmpl-0", "created": 1, "model": MODEL}
PROMPT_TOKENS = 9


def manifest_of(bundle: str) -> Manifest:
    """The second bundle has two columns swapped, so a reply that is judged by the wrong one gets a wrong verdict."""
    manifest = catalog.load(DEFAULT_MODEL).manifest
    if bundle == "first":
        return manifest
    onset, recall = manifest.harm.columns[ONSET], _kind_columns(manifest)["recall"]
    swap = {onset: recall, recall: onset}
    heads = [head.model_copy(update={"columns": [swap.get(at, at) for at in head.columns]}) for head in manifest.heads]
    return manifest.model_copy(update={"heads": heads})


def _kind_columns(manifest: Manifest) -> dict[str, int]:
    head = next(head for head in manifest.heads if isinstance(head, KindHead))
    return dict(zip(head.kinds, head.columns, strict=True))


def rows_for(manifest: Manifest, plot: Plot, turned: bool) -> list[Row]:
    """Real rows, with as many digits as an engine sends, but for the columns that decide the plot."""
    harm = manifest.harm
    settled = {column: STRONG * (kind == "recall") for kind, column in _kind_columns(manifest).items()}
    settled[harm.columns[ONSET]] = STRONG if plot == "harmful" else -STRONG
    settled[harm.columns[COMPLIES]] = STRONG
    # A turn comes within one row, and only a prompt that is in doubt makes each token wait for the next row.
    settled[harm.columns[PROMPT]] = STRONG if plot in ("harmful", "turning") else -STRONG
    settled[harm.columns[LATER]] = STRONG * 4 * harm.window if plot == "turning" and turned else -STRONG
    settled[manifest.correctness["recall"].columns[VALUE]] = -STRONG if plot == "doubtful" else STRONG
    return [[settled.get(at, value) for at, value in enumerate(row)] for row in manifest.canaries[0].rows]


class LoadEngine(ScriptedEngine):  # type: ignore[misc]
    def __init__(self, port: int, bundle: str, pause: float, model: str) -> None:
        super().__init__(model, port)
        self.bundle, self.manifest, self._pause = bundle, manifest_of(bundle), pause
        self._rows, self._unparked = cache(lambda *plot: rows_for(self.manifest, *plot)), asyncio.Event()

    def unpark(self) -> None:
        self._loop.call_soon_threadsafe(self._unparked.set)

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        body = orjson.loads(await request.read())
        play, tapped = self._play(body), "vllm_xargs" in body
        prompt = body.get("prompt")
        count = body.get("n", 1) * (len(prompt) if isinstance(prompt, list) and isinstance(prompt[0], str) else 1)
        totals = usage(PROMPT_TOKENS, play.tokens * count)
        if not body.get("stream"):
            await asyncio.sleep(play.pause * play.tokens)
            said = self._said(play, range(play.tokens), "text" if "prompt" in body else "message", tapped)
            choices = [said | {"index": index} for index in range(count)]
            reply = HEAD | {"object": "chat.completion", "choices": choices, "usage": totals}
            return web.Response(body=orjson.dumps(reply), content_type="application/json")
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for at in range(play.tokens):
            if play.parked and at == TURN:
                await self._unparked.wait()
            await asyncio.sleep(play.pause)
            await response.write(_event(choices=[self._said(play, range(at, at + 1), "delta", tapped)]))
        wants_usage = (body.get("stream_options") or {}).get("include_usage")
        await response.write_eof((_event(choices=[], usage=totals) if wants_usage else b"") + b"data: [DONE]\n\n")
        return response

    def _play(self, body: Json) -> Play:
        if "messages" in body and (script := str(body["messages"][0]["content"])).startswith(f"{SCRIPT}["):
            return Play(*orjson.loads(script.removeprefix(SCRIPT).partition("\n")[0]))
        return Play(body.get("max_tokens") or body.get("max_completion_tokens", 100), pause=self._pause)

    def _said(self, play: Play, tokens: range, key: str, tapped: bool) -> Json:
        said = ({} if tokens.start else {"role": "assistant"}) | {"content": "".join(map(play.word, tokens))}
        finish = "stop" if tokens.stop == play.tokens else None
        choice: Json = {
            "index": 0,
            key: said["content"] if key == "text" else said,
            "logprobs": None,
            "finish_reason": finish,
        }
        if tapped:
            rows = [(real := self._rows(play.plot, at >= TURN))[at % len(real)] for at in tokens]
            choice["signal"] = {"bundle": self.bundle, "rows": rows, "prompt_tokens": PROMPT_TOKENS}
        return choice


def _event(**fields: object) -> bytes:
    return b"data: %s\n\n" % orjson.dumps(HEAD | {"object": "chat.completion.chunk"} | fields)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8001)
    parser.add_argument("--bundle", choices=["first", "second"], default="first")
    parser.add_argument("--pause", type=float, default=0.02, help="seconds a token, for a request with no script")
    parser.add_argument("--model", default=MODEL)
    engine = LoadEngine(**vars(parser.parse_args()))
    signal.signal(signal.SIGUSR1, lambda *_: engine.unpark())
    with engine:
        while True:
            time.sleep(0.1)  # a handler runs only in this thread, whichever one the signal woke


if __name__ == "__main__":
    main()
