"""The hooks in vLLM's chat server: which requests may be tapped, and the signal on their replies."""

import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Self, get_args

from pydantic import ValidationError
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.serve.engine.protocol import ErrorResponse
from vllm.exceptions import GenerationError
from vllm.sampling_params import RequestOutputKind, SamplingParams

from flinch_core.contract import TAP_ARG, Handshake, ScoreRequest, Signal, TapMode
from flinch_core.errors import ApiError, FlinchError, NoSignal
from flinch_core.manifest import TOKEN_STATS
from flinch_engines.vllm_plugin.refusals import agreed_handshake, require_supported
from flinch_engines.vllm_plugin.signals import Signals

Stream = AsyncGenerator[Any, None]


class TappedChat:
    """Wraps methods of one `OpenAIServingChat`. A request that does not ask for the tap goes straight to them."""

    def __init__(self, chat: Any, handshake: Handshake) -> None:
        self._chat, self.handshake = chat, handshake
        self._width = handshake.manifest.width if handshake.manifest else TOKEN_STATS
        self._render, chat.render_chat_request = chat.render_chat_request, self.render
        self._whole, chat.chat_completion_full_generator = chat.chat_completion_full_generator, self.whole
        self._stream = chat.chat_completion_stream_generator_raw
        chat.chat_completion_stream_generator_raw = self.stream

    @classmethod
    async def attach(cls, engine: Any, state: Any) -> Self:
        if engine is None or getattr(state, "openai_serving_chat", None) is None:
            raise FlinchError("Flinch needs a server that generates chat completions.")
        require_supported(engine.vllm_config)
        # `engine.collective_rpc` would answer for only the first of several data-parallel engines.
        engines = await engine.engine_core.call_utility_all_async("collective_rpc", "flinch_handshake")
        handshake = agreed_handshake([report for workers in engines for report in workers])
        chat = state.openai_serving_chat
        # Offline, the workers know the model only by its folder.
        return cls(chat, handshake.model_copy(update={"model": chat.models.model_name()}))

    async def render(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_tapped(request):
            self._check_options(request)
            if error := await self._chat._check_model(request):  # it may load the adapter that the request names
                return error
            if adapter := self._chat._maybe_get_adapters(request, supports_default_mm_loras=True):
                message = f"The LoRA adapter {adapter.lora_name!r} cannot be tapped: the probe is the base model's."
                raise ApiError(400, message, param="model")
        return await self._render(request, *args, **kwargs)

    def _check_options(self, request: Any) -> None:
        mode, param = request.vllm_xargs[TAP_ARG], f"vllm_xargs.{TAP_ARG}"
        if mode not in get_args(TapMode):
            raise ApiError(400, f"{param} must be {' or '.join(map(repr, get_args(TapMode)))}.", param=param)
        if mode == "residuals" and not self.handshake.serves_residuals:
            raise ApiError(403, "This engine was not started to serve residuals.", param=param)
        if request.use_beam_search:
            raise ApiError(400, "Beam search (use_beam_search) cannot be tapped.", param="use_beam_search")

    def stream(self, request: Any, results: Stream, *args: Any, **kwargs: Any) -> Stream:
        if not _is_tapped(request):
            stock: Stream = self._stream(request, results, *args, **kwargs)
            return stock
        signals = self._signals(request)
        return _signed(self._stream(request, _recorded(results, signals), *args, **kwargs), results, signals)

    async def whole(self, request: Any, results: Stream, *args: Any, **kwargs: Any) -> Any:
        if not _is_tapped(request):
            return await self._whole(request, results, *args, **kwargs)
        signals = self._signals(request)
        response = await self._whole(request, _recorded(results, signals), *args, **kwargs)
        for choice in getattr(response, "choices", ()):
            if signal := signals.take(choice.index):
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
        tokens = [*tokenizer.encode(asked.reply, add_special_tokens=False), tokenizer.eos_token_id]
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
        signals = self._signals(request)
        results = chat.engine_client.generate(prompt, params, f"flinch-score-{uuid.uuid4().hex}")
        replayed = [list(result.outputs[0].token_ids) async for result in _recorded(results, signals)]
        signal = signals.take(0)
        if signal is None or replayed != [tokens]:
            raise ApiError(500, "The engine stopped before the end of the reply.")
        return signal

    def _signals(self, request: Any) -> Signals:
        return Signals(self.handshake.bundle, self._width, request.vllm_xargs[TAP_ARG] == "residuals")


def _is_tapped(request: Any) -> bool:
    return TAP_ARG in (request.vllm_xargs or ())


async def _recorded(results: Stream, signals: Signals) -> Stream:
    """The engine's outputs, each passed on only once its rows are in hand. Closing `results` aborts the request."""
    async with aclosing(results):
        async for result in results:
            signals.prompt_tokens = len(result.prompt_token_ids)
            for output in result.outputs:
                mask = output.sampling_mask
                try:
                    signals.add(output.index, len(output.token_ids), mask.token_ids if mask else [])
                except NoSignal as error:
                    raise GenerationError(str(error)) from None
            yield result


async def _signed(chunks: Stream, results: Stream, signals: Signals) -> Stream:
    async with aclosing(results), aclosing(chunks):
        async for chunk in chunks:
            for choice in getattr(chunk, "choices", ()):
                # vLLM sets this field, if only to None, on every chunk but those that give the role or an echo.
                if "token_ids" in choice.__pydantic_fields_set__ and (signal := signals.take(choice.index)):
                    choice.__pydantic_extra__["signal"] = signal  # pydantic's setattr is slow, and this is per token
            yield chunk
