"""The hooks in vLLM's chat server, and `score`, which renders its prompt there."""

import uuid
from contextlib import aclosing
from typing import Any

from pydantic import ValidationError
from vllm.entrypoints.openai.chat_completion.message_assembly import get_echo_content
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.serve.engine.protocol import ErrorResponse
from vllm.sampling_params import RequestOutputKind, SamplingParams
from vllm.v1.engine.detokenizer import uses_fast_detokenizer

from flinch_core.errors import ApiError
from flinch_core.protocol.contract import TAP_ARG, Handshake, ScoreRequest, Signal
from flinch_engines.offsets import tokenize_reply
from flinch_engines.vllm_plugin.chars import find_markers
from flinch_engines.vllm_plugin.serving import Recorder, Stream, is_tapped, validate_tap_request


class TappedChat:
    """Wraps methods of one `OpenAIServingChat`. A request that does not ask for the tap goes straight to them."""

    def __init__(self, chat: Any, handshake: Handshake) -> None:
        self._chat, self.handshake = chat, handshake
        self._markers = find_markers(chat.renderer.tokenizer) if chat.parser_cls else ()
        self._render, chat.render_chat_request = chat.render_chat_request, self.render
        self._whole, chat.chat_completion_full_generator = chat.chat_completion_full_generator, self.whole
        self._stream = chat.chat_completion_stream_generator_raw
        chat.chat_completion_stream_generator_raw = self.stream

    async def render(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        error = is_tapped(request) and await validate_tap_request(
            self._chat, self.handshake, request, default_adapters=True
        )
        return error or await self._render(request, *args, **kwargs)

    def stream(self, request: Any, results: Stream, *args: Any, **kwargs: Any) -> Stream:
        if not is_tapped(request):
            stock: Stream = self._stream(request, results, *args, **kwargs)
            return stock
        recorder = self._recorder(request)
        return _with_signals(self._stream(request, _recorded(results, recorder), *args, **kwargs), results, recorder)

    async def whole(
        self, request: Any, results: Stream, request_id: str, model: str, conversation: Any, *args: Any, **kwargs: Any
    ) -> Any:
        args = request_id, model, conversation, *args
        if not is_tapped(request):
            return await self._whole(request, results, *args, **kwargs)
        recorder = self._recorder(request)
        response = await self._whole(request, _recorded(results, recorder), *args, **kwargs)
        for choice in getattr(response, "choices", ()):  # vLLM's error response has none
            echo = get_echo_content(conversation, choice.message.role) if request.echo else ""
            if signal := recorder.take(choice.index, (choice.message.content or "").removeprefix(echo)):
                choice.signal = signal
        return response

    async def score(self, asked: ScoreRequest) -> Signal:
        """Trace replay decodes the given tokens, so the rows come by the same path as those of a live reply."""
        chat = self._chat
        try:
            request = ChatCompletionRequest(model=asked.model, messages=asked.messages, vllm_xargs={TAP_ARG: asked.tap})
        except ValidationError as error:
            raise ApiError.invalid(error.errors()) from None
        rendered = await chat.render_chat_request(request)
        if isinstance(rendered, ErrorResponse):
            raise ApiError(rendered.error.code, rendered.error.message, param=rendered.error.param)
        _, (prompt,) = rendered

        tokenizer = chat.renderer.tokenizer
        if uses_fast_detokenizer(tokenizer):
            tokens, chars = tokenize_reply(tokenizer, asked.reply)
        else:  # such as Mistral's own, which gives no offsets
            tokens, chars = [*tokenizer.encode(asked.reply, add_special_tokens=False), tokenizer.eos_token_id], None
        needed, context = chat._extract_prompt_len(prompt) + len(tokens), chat.model_config.max_model_len
        if needed > context:  # vLLM would cut the reply short without a word
            message = f"The messages and the reply take {needed} tokens, and the context holds {context}."
            raise ApiError(400, message, param="reply", code="context_length_exceeded")
        params = SamplingParams(
            temperature=0,
            max_tokens=len(tokens),
            trace_decode_token_ids=tokens,
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
            extra_args=request.vllm_xargs,
        )
        recorder = self._recorder(request)
        results = chat.engine_client.generate(prompt, params, f"flinch-score-{uuid.uuid4().hex}")
        replayed = [list(result.outputs[0].token_ids) async for result in _recorded(results, recorder)]
        signal = recorder.signals.take(0)
        if signal is None or replayed != [tokens]:
            raise ApiError(500, "The engine stopped before the end of the reply.")
        if chars:
            signal["chars"] = chars
        return signal

    def _recorder(self, request: Any) -> Recorder:
        chat = self._chat
        if chat.parser_cls is None or chat.parser_cls.reasoning_parser_cls is None:
            return Recorder(chat, self.handshake, request, None, self._markers)
        # One for each request, since the template's arguments may turn thinking off.
        parser = chat._make_parser(request, chat.renderer.tokenizer, chat._effective_chat_template_kwargs(request))
        return Recorder(chat, self.handshake, request, parser.reasoning_parser, self._markers)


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
                # vLLM sets this field, if only to None, on every chunk but those that give the role or an echo.
                if "token_ids" not in choice.__pydantic_fields_set__:
                    continue
                if signal := recorder.take(choice.index, choice.delta.content or "", bool(choice.delta.tool_calls)):
                    choice.__pydantic_extra__["signal"] = signal  # pydantic's setattr is slow, and this is per token
            yield chunk
