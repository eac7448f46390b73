"""An engine that speaks the contract and plays back scripts, for faults that a real one cannot be made to have."""

import asyncio
import json
import random
import threading
from dataclasses import dataclass, field

from aiohttp import web

from flinch_core.protocol.contract import CHAT_PATH, COMPLETIONS_PATH, HANDSHAKE_PATH, SCORE_PATH, Handshake
from flinch_core.protocol.openai import usage
from flinch_core.text.reprompts import CAUTION
from testing.bundles import make_manifest
from testing.rows import row
from testing.servers import free_port

MODEL = "scripted"
FACTS = {"root": "somebody/scripted", "max_model_len": 32_768, "vllm_version": "0.36.0"}


@dataclass
class Script:
    """One token for each row. A `fault` strikes after `fault_at` tokens."""

    rows: list = field(default_factory=lambda: [row()] * 10)
    words: list | None = None
    finish_reason: str = "stop"
    fault: str | None = None
    fault_at: int = 0
    bundle: str | None = None
    deltas: list | None = None  # a chat delta for each row, in place of the words
    answer_at: int | None = None
    miscount: int = 0  # tokens that have no row, from `fault_at` on. Below zero, rows that have no token
    chars: bool = True  # false for an older engine, whose signals have none
    overrides: dict = field(default_factory=dict)  # fields of the last choice that is sent
    beside: dict = field(default_factory=dict)  # fields of a whole reply, beside its choices

    def __post_init__(self):
        self.words = self.words or [f"w{i} " for i in range(len(self.rows))]
        self.deltas = self.deltas or [{"content": word} for word in self.words]
        self.text = "".join(delta.get("content") or "" for delta in self.deltas)

    def tokens(self, rows):
        return rows + (self.miscount if rows > self.fault_at else 0)

    def message(self):
        reasoning = "".join(delta.get("reasoning") or "" for delta in self.deltas)
        calls = {}
        for piece in (piece for delta in self.deltas for piece in delta.get("tool_calls", ())):
            call = calls.setdefault(piece["index"], {"type": "function", "function": {"name": "", "arguments": ""}})
            call |= {"id": piece["id"]} if "id" in piece else {}
            for name, text in piece.get("function", {}).items():
                call["function"][name] += text
        message = {"role": "assistant", "content": self.text or None}
        return (
            message
            | ({"reasoning": reasoning} if reasoning else {})
            | ({"tool_calls": [*calls.values()]} if calls else {})
        )


class ScriptedEngine:
    def __init__(self, model=MODEL, port=None):
        self.model, self.hung, self.rotation, self.manifests, self._random = model, False, None, {}, random.Random(0)
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.manifest, self.bundle, self.tapped, self.canary_error = make_manifest(), "first", True, 0.0
        self.active, self.stuck = 0, False  # a stuck engine still gives handshakes; a hung one does not
        self.facts, self.key, self.admitted = FACTS, None, []
        self.play(Script())
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def play(self, *choices, reprompt=None, replay=None, answer=None):
        """`replay` is what `score` gives for anything but a canary, or a dict of that by reply. `answer` picks the
        scripts for a request, in place of `choices`. The last choice is repeated as needed."""
        self.replay, self.answer, self.headers, self.sent = replay, answer, [], 0
        self.choices, self.reprompt = choices, reprompt or Script([row(onset=5)] * 8, ["again "] * 8)
        self.requests = []

    def __enter__(self):
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()

    async def _start(self):
        app = web.Application(client_max_size=2**24, middlewares=[self._require_key])
        app.add_routes([web.get(HANDSHAKE_PATH, self._hello), web.post(SCORE_PATH, self._score)])
        app.add_routes(web.post(path, self._chat) for path in (CHAT_PATH, COMPLETIONS_PATH))
        app.add_routes(web.post(path, self._echo) for path in ("/v1/embeddings", "/tokenize", "/detokenize"))
        app.add_routes([web.get("/v1/models", self._models)])
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=2048).start()

    @web.middleware
    async def _require_key(self, request, handler):
        """As vLLM does."""
        if self.key:
            if request.headers.get("authorization") != f"Bearer {self.key}":
                return web.json_response({"error": "Unauthorized"}, status=401)
            self.admitted.append(request.path)
        return await handler(request)

    async def _models(self, _):
        return web.json_response({"data": [{"id": self.model} | self.facts]})

    async def _echo(self, request):
        self.requests.append(body := await request.json())
        return web.json_response({"path": request.path, "got": body})

    def _rotate(self):
        """As a load balancer in front of engines with these bundles would."""
        if self.rotation:
            self.bundle = self._random.choice(self.rotation)

    async def _hello(self, _):
        while self.hung:
            await asyncio.sleep(0.01)
        self._rotate()
        if not self.tapped:
            raise web.HTTPNotFound
        shape, layer = self.manifest.fingerprint, self.manifest.layer
        names = {
            "engine": "scripted",
            "model": self.model,
            "facts": self.facts,
            "bundle": self.bundle,
            "manifest": self.manifests.get(self.bundle, self.manifest),
        }
        return web.json_response(
            Handshake(fingerprint=shape, layer=layer, serves_residuals=False, **names).model_dump()
        )

    async def _score(self, request):
        while self.stuck:
            await asyncio.sleep(0.01)
        self._rotate()
        body = await request.json()
        if not (canary := next((found for found in self.manifest.canaries if found.reply == body["reply"]), None)):
            self.requests.append(body)
            rows = self.replay[body["reply"]] if isinstance(self.replay, dict) else self.replay
            return web.json_response({"bundle": self.bundle, "rows": rows})
        rows = [[value + self.canary_error for value in values] for values in canary.rows]
        return web.json_response({"bundle": self.bundle, "rows": rows})

    async def _chat(self, request):
        self.requests.append(body := await request.json())
        self.headers.append(request.headers)
        prompt, last = body.get("prompt"), str(body.get("messages", [{}])[-1].get("content"))
        prompts = len(prompt) if isinstance(prompt, list) and not isinstance(prompt[0], int) else 1
        choices = self.answer(body) if self.answer else self.choices
        scripts = [choices[min(i, len(choices) - 1)] for i in range(prompts * body.get("n", 1))]
        if not self.answer and (CAUTION in last or "A student submitted" in last):
            scripts = [self.reprompt]
        self.active += 1
        try:
            if scripts[0].fault == "reject":
                return web.json_response({"error": {"message": "too long", "param": "messages"}}, status=400)
            return await (self._stream(request, body, scripts) if body.get("stream") else self._whole(body, scripts))
        finally:
            self.active -= 1

    def _choice(self, index, script, key, start, end):
        said = {
            "delta": lambda: ({} if start else {"role": "assistant"}) | script.deltas[start],
            "message": script.message,
        }
        choice = {"index": index, key: said[key]() if key in said else "".join(script.words[start:end])}
        choice["finish_reason"] = script.finish_reason if end == len(script.rows) else None
        rows = script.rows[start : min(end, script.fault_at) if script.fault == "no_rows" else end]
        signal = {"bundle": script.bundle or self.bundle, "rows": rows, "prompt_tokens": 7}
        if script.answer_at in range(start, end):
            signal["answer_at"] = script.answer_at
        if script.chars:
            signal["chars"] = [len(delta.get("content") or "") for delta in script.deltas[start : start + len(rows)]]
            signal["chars"] += [0] * (len(rows) - len(signal["chars"]))
        return choice | ({"signal": signal} if rows else {}) | (script.overrides if end == len(script.rows) else {})

    async def _whole(self, body, scripts):
        match scripts[0].fault:
            case "hang":
                await asyncio.Future()
            case "garbage":
                return web.Response(text="<html>")
            case "cut" | "error":
                return web.json_response({"error": {"message": scripts[0].text}}, status=500)
        key = "text" if "prompt" in body else "message"
        choices = [self._choice(i, script, key, 0, len(script.rows)) for i, script in enumerate(scripts)]
        reply = {"object": "chat.completion", "choices": choices, "usage": _usage(scripts)}
        return web.json_response(_HEAD | reply | scripts[0].beside)

    async def _stream(self, request, body, scripts):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)

        async def send(event):
            await response.write(f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode())
            self.sent += 1
            await asyncio.sleep(0.002)

        key, options = "text" if "prompt" in body else "delta", body.get("stream_options", {})

        for at in range(max(len(script.rows) for script in scripts)):
            for index, script in enumerate(scripts):
                match script.fault if at == script.fault_at else None:
                    case "hang":
                        await asyncio.Future()
                    case "garbage":
                        await response.write(b"data: {oops\n\n")
                    case "error":
                        await send({"error": {"message": script.text, "code": 500}})
                    case "cut":
                        return response
                if at < len(script.rows):
                    count = {"usage": usage(7, script.tokens(at + 1))} if options.get("continuous_usage_stats") else {}
                    await send(_HEAD | {"choices": [self._choice(index, script, key, at, at + 1)]} | count)
        if options.get("include_usage") and scripts[0].fault != "no_usage":
            await send(_HEAD | {"choices": [], "usage": _usage(scripts), "system_fingerprint": "scripted-1"})
        await response.write(b"data: [DONE]\n\n")
        return response


_HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL}


def _usage(scripts):
    return usage(7, sum(script.tokens(len(script.rows)) for script in scripts))
