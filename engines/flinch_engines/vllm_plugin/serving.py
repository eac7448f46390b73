"""What the chat and completions hooks share: which requests may be tapped, and how the engine's outputs are read."""

from collections.abc import AsyncGenerator
from typing import Any, get_args

from vllm.exceptions import GenerationError

from flinch_core.contract import TAP_ARG, Handshake, TapMode
from flinch_core.errors import ApiError, FlinchError, NoSignal
from flinch_core.manifest import TOKEN_STATS
from flinch_engines.vllm_plugin import reasoning
from flinch_engines.vllm_plugin.refusals import agreed_handshake, require_supported
from flinch_engines.vllm_plugin.signals import Signals

Stream = AsyncGenerator[Any, None]


async def ask_workers(engine: Any, state: Any) -> Handshake:
    if engine is None or getattr(state, "openai_serving_chat", None) is None:
        raise FlinchError("Flinch needs a server that generates chat completions.")
    require_supported(engine.vllm_config)
    # `engine.collective_rpc` would answer for only the first of several data-parallel engines.
    engines = await engine.engine_core.call_utility_all_async("collective_rpc", "flinch_handshake")
    handshake = agreed_handshake([report for workers in engines for report in workers])
    # Offline, the workers know the model only by its folder.
    return handshake.model_copy(update={"model": state.openai_serving_chat.models.model_name()})


def is_tapped(request: Any) -> bool:
    return TAP_ARG in (request.vllm_xargs or ())


async def screen(server: Any, handshake: Handshake, request: Any, *, default_adapters: bool) -> Any:
    """Raise if the request cannot be tapped. Returns vLLM's own error for an unknown model, and else None."""
    mode, param = request.vllm_xargs[TAP_ARG], f"vllm_xargs.{TAP_ARG}"
    if mode not in get_args(TapMode):
        raise ApiError(400, f"{param} must be {' or '.join(map(repr, get_args(TapMode)))}.", param=param)
    if mode == "residuals" and not handshake.serves_residuals:
        raise ApiError(403, "This engine was not started to serve residuals.", param=param)
    if request.use_beam_search:
        raise ApiError(400, "Beam search (use_beam_search) cannot be tapped.", param="use_beam_search")
    if error := await server._check_model(request):  # it may load the adapter that the request names
        return error
    if adapter := server._maybe_get_adapters(request, supports_default_mm_loras=default_adapters):
        message = f"The LoRA adapter {adapter.lora_name!r} cannot be tapped: the probe is the base model's."
        raise ApiError(400, message, param="model")
    return None


class Recorder:
    """Moves the rows of one request from the engine's outputs into its `signals`."""

    def __init__(self, handshake: Handshake, request: Any, reasoning_parser: Any = None) -> None:
        width = handshake.manifest.width if handshake.manifest else TOKEN_STATS
        self.signals = Signals(handshake.bundle, width, request.vllm_xargs[TAP_ARG] == "residuals")
        self._parser = reasoning_parser
        self._closers: dict[int, reasoning.Closers] = {}  # for each choice that has begun

    def has_begun(self, choice: int) -> bool:
        return choice in self._closers

    def record(self, choice: int, result: Any, output: Any) -> None:
        closers, tokens, mask = self._closers.get(choice), output.token_ids, output.sampling_mask
        if closers is None:
            self.signals.begin(choice, len(result.prompt_token_ids))
            closers = self._closers[choice] = reasoning.closers(self._parser, result.prompt_token_ids)
        answer = reasoning.answer_offset(closers, tokens) if closers else None
        if answer is not None:
            closers.clear()
        try:
            self.signals.add(choice, len(tokens), mask.token_ids if mask else [], answer)
        except NoSignal as error:
            raise GenerationError(str(error)) from None

    def sign(self, response: Any) -> Any:
        """For a whole reply. vLLM's error response has no choices."""
        for choice in getattr(response, "choices", ()):
            if signal := self.signals.take(choice.index):
                choice.signal = signal
        return response
