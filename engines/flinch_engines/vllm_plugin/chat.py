"""The hooks in vLLM's chat server, and `score`, which renders its prompt there."""

import datetime
from contextlib import aclosing
from typing import Any

from pydantic import ValidationError

from flinch_core.errors import ApiError
from flinch_core.protocol.contract import DATE_ARG, TAP_ARG, Handshake, ScoreRequest, Signal
from flinch_engines import template_clock
from flinch_engines.offsets import tokenize_reply
from flinch_engines.vllm_plugin import adapter
from flinch_engines.vllm_plugin.adapter import Stream
from flinch_engines.vllm_plugin.chars import find_markers
from flinch_engines.vllm_plugin.serving import Recorder, is_tapped, validate_tap_request


class TappedChat:
    """A request that does not ask for the tap goes straight to the `stock` function."""

    def __init__(self, chat: adapter.ChatServer, handshake: Handshake) -> None:
        self._chat, self.handshake = chat, handshake
        self._markers = find_markers(chat.tokenizer) if chat.parses else ()
        chat.hook(self.render, self.stream, self.whole)

    async def render(self, stock: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if is_tapped(request) and (error := await validate_tap_request(self._chat, self.handshake, request)):
            return error
        with template_clock.set_to(_date(request)):
            return await stock(request, *args, **kwargs)

    def stream(self, stock: Any, request: Any, results: Stream, *args: Any, **kwargs: Any) -> Stream:
        if not is_tapped(request):
            untapped: Stream = stock(request, results, *args, **kwargs)
            return untapped
        recorder = self._recorder(request)
        return _with_signals(stock(request, _recorded(results, recorder), *args, **kwargs), results, recorder)

    async def whole(
        self,
        stock: Any,
        request: Any,
        results: Stream,
        request_id: str,
        model: str,
        conversation: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        args = request_id, model, conversation, *args
        if not is_tapped(request):
            return await stock(request, results, *args, **kwargs)
        recorder = self._recorder(request)
        response = await stock(request, _recorded(results, recorder), *args, **kwargs)
        for choice in getattr(response, "choices", ()):  # vLLM's error response has none
            echo = self._chat.echo(conversation, choice.message.role) if request.echo else ""
            if signal := recorder.take(choice.index, (choice.message.content or "").removeprefix(echo)):
                choice.signal = signal
        return response

    async def score(self, asked: ScoreRequest) -> Signal:
        chat = self._chat
        arguments: dict[str, str] = {TAP_ARG: asked.tap} | ({DATE_ARG: asked.date.isoformat()} if asked.date else {})
        try:
            request = chat.request(model=asked.model, messages=asked.messages, vllm_xargs=arguments)
        except ValidationError as error:
            raise ApiError.invalid(error.errors()) from None
        prompt, prompt_tokens = await chat.render(request)

        tokenizer = chat.tokenizer
        if chat.gives_offsets:
            tokens, chars = tokenize_reply(tokenizer, asked.reply)
        else:
            tokens, chars = [*tokenizer.encode(asked.reply, add_special_tokens=False), tokenizer.eos_token_id], None
        needed, context = prompt_tokens + len(tokens), chat.context
        if needed > context:  # vLLM would cut the reply short without a word
            message = f"The messages and the reply take {needed} tokens, and the context holds {context}."
            raise ApiError(400, message, param="reply", code="context_length_exceeded")
        recorder = self._recorder(request)
        results = chat.replay(prompt, tokens, arguments)
        replayed = [list(result.outputs[0].token_ids) async for result in _recorded(results, recorder)]
        signal = recorder.signals.take(0)
        if signal is None or replayed != [tokens]:
            raise ApiError(500, "The engine stopped before the end of the reply.")
        if chars:
            signal["chars"] = chars
        return signal

    def _recorder(self, request: Any) -> Recorder:
        return Recorder(self._chat, self.handshake, request, self._chat.reasoning_parser(request), self._markers)


def _date(request: Any) -> datetime.date | None:
    given, param = (request.vllm_xargs or {}).get(DATE_ARG), f"vllm_xargs.{DATE_ARG}"
    try:
        return None if given is None else datetime.date.fromisoformat(given)
    except (TypeError, ValueError):
        raise ApiError(400, f"{param} must be a date, such as 2027-01-31.", param=param) from None


async def _recorded(results: Stream, recorder: Recorder) -> Stream:
    """The engine's outputs, each passed on only once its rows are in hand. Closing `results` aborts the request."""
    async with aclosing(results):
        async for result in results:
            for output in result.outputs:
                recorder.record(output.index, result, output, output.text)
            yield result


async def _with_signals(chunks: Stream, results: Stream, recorder: Recorder) -> Stream:
    async with aclosing(results), aclosing(chunks):
        async for chunk in chunks:
            for choice in getattr(chunk, "choices", ()):
                if not adapter.ChatServer.carries_tokens(choice):
                    continue
                if signal := recorder.take(choice.index, choice.delta.content or "", bool(choice.delta.tool_calls)):
                    choice.__pydantic_extra__["signal"] = signal  # pydantic's setattr is slow, and this is per token
            yield chunk
