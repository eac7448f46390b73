"""The engine contract on top of the scheduler: requests in, OpenAI-shaped events with signals out."""

import asyncio
import time
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Literal

import numpy as np
from jinja2 import TemplateError
from pydantic import model_validator

from flinch_core.bundle import Bundle
from flinch_core.chat import ChatRequest, usage
from flinch_core.contract import TAP_ARG, Handshake, Json, ScoreRequest, Signal, TapMode, encode_residuals
from flinch_core.errors import ApiError
from flinch_engines.embedded.model import TappedModel
from flinch_engines.embedded.sampling import Sampler
from flinch_engines.embedded.scheduler import Scheduler
from flinch_engines.embedded.sequence import Detokenizer, Sequence, Token

MAX_PENDING = 1024
_MAX_CHARACTERS_PER_TOKEN = 32  # lets a text that cannot fit be refused without tokenising it

# Values that ask for nothing, which many clients send by default.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({},),
    "tools": ([],),
    "tool_choice": ("none", "auto"),
    "parallel_tool_calls": (True, False),
    "response_format": ({"type": "text"},),
}


class EmbeddedRequest(ChatRequest):
    vllm_xargs: dict[Literal["flinch"], TapMode] = {}  # noqa: RUF012 (pydantic copies defaults)

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_needs_vllm(cls, fields: Json) -> Json:
        for name, value in fields.items():
            if name not in cls.model_fields and value is not None and value not in _NEUTRAL.get(name, ()):
                raise ApiError(400, f"{name}: the embedded engine does not support this. It needs vLLM.", param=name)
        return {name: value for name, value in fields.items() if name in cls.model_fields}


class EmbeddedEngine:
    def __init__(self, model: TappedModel, handshake: Handshake, bundle: Bundle | None, cache_tokens: int) -> None:
        self.handshake, self._model = handshake, model
        self._context = min(model.context, cache_tokens)
        self._scheduler = Scheduler(model, bundle.weights if bundle else None, cache_tokens)
        self._pending = 0

    def close(self) -> None:
        self._scheduler.close()

    async def chat(self, request: EmbeddedRequest) -> AsyncGenerator[list[Json]]:
        tap = request.vllm_xargs.get(TAP_ARG)
        prompt = self._prompt(request.model, [message.model_dump() for message in request.messages])
        limit = request.token_limit or max(self._context - len(prompt), 1)
        self._require_fit(len(prompt), limit)
        samplers: list[Sampler | None] = [Sampler(request, self._model.defaults, i) for i in range(request.choices)]
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.model}
        chunk = head | {"object": "chat.completion.chunk"}
        replies: list[list[Token]] = [[] for _ in samplers]

        def choice(tokens: list[Token], key: str, first: bool) -> Json:
            text = {"content": "".join(token.text for token in tokens)}
            last = tokens[-1]
            result = {"index": last.choice, key: {"role": "assistant"} | text if first else text}
            result |= {"logprobs": None, "finish_reason": last.finish_reason}
            return result | {"signal": self._signal(tokens, len(prompt) if first else None)} if tap else result

        async with aclosing(self._run(prompt, len(prompt), limit, samplers, request.stop or [], tap)) as tokens:
            async for token in tokens:
                replies[token.choice].append(token)
                if request.stream:
                    yield [chunk | {"choices": [choice([token], "delta", len(replies[token.choice]) == 1)]}]
        used = usage(len(prompt), sum(map(len, replies)))
        if not request.stream:
            choices = [choice(reply, "message", True) for reply in replies]
            yield [head | {"object": "chat.completion", "choices": choices, "usage": used}]
        elif request.wants_usage:
            yield [chunk | {"choices": [], "usage": used}]

    async def score(self, request: ScoreRequest) -> AsyncGenerator[list[Json]]:
        prompt = self._prompt(request.model or self.handshake.model, request.messages)
        reply = [*self._encode(request.reply, "reply"), self._model.tokenizer.eos_token_id]
        self._require_fit(len(prompt), len(reply))
        async with aclosing(self._run(prompt + reply, len(prompt), len(reply), [None], [], request.tap)) as tokens:
            yield [dict(self._signal([token async for token in tokens], len(prompt)))]

    async def _run(
        self,
        tokens: list[int],
        prompt_length: int,
        limit: int,
        samplers: list[Sampler | None],
        stops: list[str],
        tap: TapMode | None,
    ) -> AsyncGenerator[Token]:
        raw = tap == "residuals"
        if raw and not self.handshake.serves_residuals:
            raise ApiError(403, "This engine does not serve residuals. Start it with --allow-residuals.")
        if self._pending >= MAX_PENDING:
            raise ApiError(429, f"The engine already has {MAX_PENDING} replies in hand. Try again shortly.")
        results: asyncio.Queue[Token | Exception] = asyncio.Queue()
        loop, tokenizer = asyncio.get_running_loop(), self._model.tokenizer

        def deliver(result: Token | Exception) -> None:
            loop.call_soon_threadsafe(results.put_nowait, result)

        sequences = [
            Sequence(list(tokens), prompt_length, limit, sampler, Detokenizer(tokenizer, stops), raw, deliver, choice)
            for choice, sampler in enumerate(samplers)
        ]
        self._pending += len(sequences)
        try:
            for sequence in sequences:
                self._scheduler.submit(sequence)
            running = len(sequences)
            while running:
                result = await results.get()
                if isinstance(result, Exception):
                    raise ApiError(500, "The model failed on this request.")
                running -= result.finish_reason is not None
                yield result
        finally:
            self._pending -= len(sequences)
            for sequence in sequences:
                sequence.done = True

    def _signal(self, tokens: list[Token], prompt_tokens: int | None) -> Signal:
        signal: Signal = {"bundle": self.handshake.bundle, "rows": [token.row for token in tokens]}
        if prompt_tokens is not None:
            signal["prompt_tokens"] = prompt_tokens
        if residuals := [token.residual for token in tokens if token.residual is not None]:
            signal["residuals"] = encode_residuals(np.stack(residuals))
        return signal

    def _prompt(self, model: str, messages: list[Json]) -> list[int]:
        if model != self.handshake.model:
            raise ApiError(404, f"The model {model!r} does not exist.", param="model", code="model_not_found")
        plain = [_as_text(message, f"messages[{i}]") for i, message in enumerate(messages)]
        try:
            text = self._model.tokenizer.apply_chat_template(plain, add_generation_prompt=True, tokenize=False)
        except TemplateError as error:
            raise ApiError(400, f"messages: the model's chat template says: {error}", param="messages") from None
        return self._encode(text, "messages")

    def _encode(self, text: str, field: str) -> list[int]:
        if len(text) > self._context * _MAX_CHARACTERS_PER_TOKEN:
            raise self._too_long(field, f"{len(text)} characters")
        tokens: list[int] = self._model.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return tokens

    def _require_fit(self, prompt: int, reply: int) -> None:
        if prompt + reply > self._context:
            raise self._too_long("messages", f"a prompt of {prompt} tokens and a reply of up to {reply}")

    def _too_long(self, field: str, size: str) -> ApiError:
        message = f"{field}: {size} will not fit in the model's context of {self._context} tokens."
        return ApiError(400, message, param=field, code="context_length_exceeded")


def _as_text(message: Json, field: str) -> dict[str, str]:
    role, content = message.get("role"), message.get("content") or ""
    if isinstance(content, list) and all(isinstance(part, dict) and part.get("type") == "text" for part in content):
        content = "\n".join(str(part.get("text")) for part in content)
    is_tool_use = role not in ("system", "developer", "user", "assistant") or message.get("tool_calls")
    if is_tool_use or not isinstance(content, str):
        raise ApiError(400, f"{field}: the embedded engine takes only text, with no tool calls.", param=field)
    return {"role": "system" if role == "developer" else str(role), "content": content}
