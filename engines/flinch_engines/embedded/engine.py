"""The engine contract on top of the scheduler: requests in, OpenAI-shaped events with signals out."""

import asyncio
import datetime
import sys
import time
import uuid
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import cache
from typing import NamedTuple

import numpy as np
from jinja2 import TemplateError

from flinch_core.bundle.io import Bundle
from flinch_core.errors import ApiError
from flinch_core.protocol.contract import HARM_STOP, Handshake, ScoreRequest, Signal, TapMode, encode_residuals
from flinch_core.protocol.openai import usage
from flinch_core.types import Json
from flinch_engines import template_clock
from flinch_engines.embedded.model import TappedModel
from flinch_engines.embedded.reasoning import Parts, ReasonedReply
from flinch_engines.embedded.sampling import Sampler
from flinch_engines.embedded.scheduler import Scheduler
from flinch_engines.embedded.schema import EmbeddedChat, EmbeddedCompletion, EmbeddedRequest
from flinch_engines.embedded.sequence import Detokenizer, Sequence, Token
from flinch_engines.harm_stop import HarmStop
from flinch_engines.offsets import tokenize_reply
from flinch_engines.prompts import opens_reasoning
from flinch_engines.reasoning_formats import Format

MAX_PENDING = 1024
_COMPLETION_TOKENS = 16  # OpenAI's default for max_tokens on /v1/completions
_MAX_CHARACTERS_PER_TOKEN = 32  # lets a text that cannot fit be refused without tokenising it


class _Route(NamedTuple):
    """How a route words its replies."""

    id_prefix: str
    whole: str
    chunk: str
    text: Callable[[Parts, bool, bool], Json]  # from the text, whether it is streamed, and whether it is the first


def _chat_text(text: Parts, streamed: bool, first: bool) -> Json:
    parts = (
        {"reasoning": text.reasoning, "content": text.content or None} if text.reasoning else {"content": text.content}
    )
    return {"delta" if streamed else "message": ({"role": "assistant"} if first else {}) | parts}


_CHAT = _Route("chatcmpl", "chat.completion", "chat.completion.chunk", _chat_text)
_COMPLETIONS = _Route("cmpl", "text_completion", "text_completion", lambda text, *_: {"text": text.content})


class _Job(NamedTuple):
    """One choice. With no sampler, `given` is a reply to score."""

    prompt: list[int]
    limit: int
    sampler: Sampler | None
    given: tuple[int, ...] = ()
    reasoned: ReasonedReply | None = None
    harm_stop: HarmStop | None = None


class EmbeddedEngine:
    def __init__(
        self,
        model: TappedModel,
        handshake: Handshake,
        bundle: Bundle | None,
        cache_tokens: int,
        key: str | None = None,
        markers: Format | None = None,
    ) -> None:
        self.handshake, self.key, self._model = handshake, key, model
        self._context = min(model.context, cache_tokens)
        self._scheduler = Scheduler(model, bundle.weights if bundle else None, cache_tokens)
        self._markers, self._pending = markers, 0

    def close(self) -> None:
        self._scheduler.close()

    def report(self) -> Handshake:
        return self._scheduler.progress.report(self.handshake)

    def chat(self, request: EmbeddedChat) -> AsyncGenerator[list[Json]]:
        if request.tools:
            _warn_of_tools()

        def prepare() -> tuple[list[list[int]], int]:
            messages = [message.model_dump() for message in request.messages]
            prompt = self._prompt(request.model, messages, request.template_kwargs, request.vllm_xargs.date)
            limit = request.token_limit or max(self._context - len(prompt), 1)
            self._require_fit("messages", len(prompt), limit)
            return [prompt], limit

        return self._generate(request, _CHAT, prepare)

    def complete(self, request: EmbeddedCompletion) -> AsyncGenerator[list[Json]]:
        def prepare() -> tuple[list[list[int]], int]:
            self._require_model(request.model)
            prompts = [self._encode(text, "prompt", special_tokens=True) for text in request.prompt]
            if not all(prompts):
                raise ApiError(400, "prompt: a prompt cannot be empty.", param="prompt")
            limit = request.max_tokens or _COMPLETION_TOKENS
            self._require_fit("prompt", max(map(len, prompts)), limit)
            return prompts, limit

        return self._generate(request, _COMPLETIONS, prepare)

    async def score(self, request: ScoreRequest) -> AsyncGenerator[list[Json]]:
        model = request.model or self.handshake.model
        prompt = await asyncio.to_thread(self._prompt, model, request.messages, {}, request.date)
        self._require_short(request.reply, "reply")
        reply, chars = await asyncio.to_thread(tokenize_reply, self._model.tokenizer, request.reply)
        self._require_fit("messages", len(prompt), len(reply))
        job = _Job(prompt, len(reply), None, tuple(reply), self._reasoned(prompt))
        async with aclosing(self._run([job], [], request.tap)) as tokens:
            yield [{**self._signal([token async for token in tokens], prompt), "chars": chars}]

    async def _generate(
        self, request: EmbeddedRequest, route: _Route, prepare: Callable[[], tuple[list[list[int]], int]]
    ) -> AsyncGenerator[list[Json]]:
        """`prepare` gives the prompts and the token limit. It can take seconds, so it stays off the event loop."""
        prompts, limit = await asyncio.to_thread(prepare)
        defaults, tap, streamed = self._model.defaults, request.tap, bool(request.stream)
        jobs = [
            _Job(
                prompt,
                limit,
                Sampler(request, defaults, i),
                reasoned=self._reasoned(prompt) if route is _CHAT else None,
                harm_stop=self._harm_stop(request),
            )
            for prompt in prompts
            for i in range(request.choices)
        ]
        head = {"id": f"{route.id_prefix}-{uuid.uuid4().hex}", "created": int(time.time()), "model": request.model}
        head["object"] = route.chunk if streamed else route.whole
        replies: list[list[Token]] = [[] for _ in jobs]

        def choice(tokens: list[Token], first: bool) -> Json:
            last = tokens[-1]
            text = Parts("".join(token.reasoning for token in tokens), "".join(token.text for token in tokens))
            result = {"index": last.choice} | route.text(text, streamed, first)
            result |= {"logprobs": None, "finish_reason": last.finish_reason}
            if last.is_harm_stop:
                result["stop_reason"] = HARM_STOP
            prompt = jobs[last.choice].prompt if first else None
            return result | {"signal": self._signal(tokens, prompt)} if tap else result

        async with aclosing(self._run(jobs, request.stop or [], tap)) as tokens:
            async for token in tokens:
                replies[token.choice].append(token)
                if streamed:
                    count = len(replies[token.choice])
                    chunk = head | {"choices": [choice([token], count == 1)]}
                    if request.wants_running_usage:
                        chunk["usage"] = usage(len(jobs[token.choice].prompt), count)
                    yield [chunk]
        used = usage(sum(map(len, prompts)), sum(map(len, replies)))
        if not streamed:
            yield [head | {"choices": [choice(reply, True) for reply in replies], "usage": used}]
        elif request.wants_usage:
            yield [head | {"choices": [], "usage": used}]

    async def _run(self, jobs: list[_Job], stops: list[str], tap: TapMode | None) -> AsyncGenerator[Token]:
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
            Sequence(
                [*prompt, *given],
                len(prompt),
                limit,
                sampler,
                Detokenizer(tokenizer, stops),
                raw,
                deliver,
                i,
                reasoned,
                stop,
            )
            for i, (prompt, limit, sampler, given, reasoned, stop) in enumerate(jobs)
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

    def _harm_stop(self, request: EmbeddedRequest) -> HarmStop | None:
        manifest, threshold = self.handshake.manifest, request.vllm_xargs.stop_at_harm
        return HarmStop(manifest, threshold) if manifest and threshold and not request.stream else None

    def _reasoned(self, prompt: list[int]) -> ReasonedReply | None:
        return ReasonedReply(self._markers, opens_reasoning(self._model.tokenizer, prompt)) if self._markers else None

    def _signal(self, tokens: list[Token], prompt: list[int] | None) -> Signal:
        signal: Signal = {"bundle": self.handshake.bundle, "rows": [token.row for token in tokens]}
        signal["chars"] = [token.chars for token in tokens]
        for token in tokens:
            if token.answer_at is not None:
                signal["answer_at"] = token.answer_at
        if prompt is not None:
            signal["prompt_tokens"] = len(prompt)
            if opens_reasoning(self._model.tokenizer, prompt):
                signal["in_reasoning"] = True
        if residuals := [token.residual for token in tokens if token.residual is not None]:
            signal["residuals"] = encode_residuals(np.stack(residuals))
        return signal

    def _require_model(self, model: str) -> None:
        if model != self.handshake.model:
            raise ApiError(404, f"The model {model!r} does not exist.", param="model", code="model_not_found")

    def _prompt(self, model: str, messages: list[Json], template_kwargs: Json, date: datetime.date | None) -> list[int]:
        self._require_model(model)
        if len(messages) > self._context:  # the template would run for long, and hold up the model's thread
            raise self._too_long("messages", f"{len(messages)} messages")
        plain = [_as_text(message, f"messages[{i}]") for i, message in enumerate(messages)]
        options = template_kwargs | {"add_generation_prompt": True, "tokenize": False}
        try:
            with template_clock.set_to(date):
                text = self._model.tokenizer.apply_chat_template(plain, **options)
        except TemplateError as error:
            raise ApiError(400, f"messages: the model's chat template says: {error}", param="messages") from None
        return self._encode(text, "messages")

    def _encode(self, text: str, field: str, special_tokens: bool = False) -> list[int]:
        self._require_short(text, field)
        tokens: list[int] = self._model.tokenizer.encode(text, add_special_tokens=special_tokens, verbose=False)
        return tokens

    def _require_short(self, text: str, field: str) -> None:
        if len(text) > self._context * _MAX_CHARACTERS_PER_TOKEN:
            raise self._too_long(field, f"{len(text)} characters")

    def _require_fit(self, field: str, prompt: int, reply: int) -> None:
        if prompt + reply > self._context:
            raise self._too_long(field, f"a prompt of {prompt} tokens and a reply of up to {reply}")

    def _too_long(self, field: str, size: str) -> ApiError:
        message = f"{field}: {size} will not fit in the engine's context of {self._context} tokens."
        return ApiError(400, message, param=field, code="context_length_exceeded")


@cache  # so that it is said once
def _warn_of_tools() -> None:
    print("A request offered tools. The embedded engine answers without them: calls need vLLM.", file=sys.stderr)


def _as_text(message: Json, field: str) -> dict[str, str]:
    role, content = message.get("role"), message.get("content") or ""
    if isinstance(content, list) and all(isinstance(part, dict) and part.get("type") == "text" for part in content):
        content = "\n".join(str(part.get("text")) for part in content)
    is_tool_use = role not in ("system", "developer", "user", "assistant") or message.get("tool_calls")
    if is_tool_use or not isinstance(content, str):
        raise ApiError(400, f"{field}: the embedded engine takes only text, with no tool calls.", param=field)
    return {"role": "system" if role == "developer" else str(role), "content": content}
