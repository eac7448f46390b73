"""What the chat and completions hooks share: which requests may be tapped, and how the engine's outputs are read."""

from collections.abc import AsyncGenerator, Container
from typing import Any, NamedTuple, get_args

import vllm
from vllm.exceptions import GenerationError

from flinch_core.errors import ApiError, FlinchError, NoSignal
from flinch_core.heads.base import TOKEN_STATS
from flinch_core.protocol.contract import TAP_ARG, Handshake, ModelFacts, Signal, TapMode
from flinch_engines.harm_stop import stop_threshold
from flinch_engines.progress import Progress
from flinch_engines.prompts import opens_reasoning
from flinch_engines.vllm_plugin import reasoning
from flinch_engines.vllm_plugin.chars import CharCounter
from flinch_engines.vllm_plugin.pieces import Pieces
from flinch_engines.vllm_plugin.signals import Signals
from flinch_engines.vllm_plugin.startup_checks import agreed_handshake, require_supported

Stream = AsyncGenerator[Any, None]


async def ask_workers(engine: Any, state: Any) -> Handshake:
    if engine is None or getattr(state, "openai_serving_chat", None) is None:
        raise FlinchError("Flinch needs a server that generates chat completions.")
    require_supported(engine.vllm_config)
    # `engine.collective_rpc` would answer for only the first of several data-parallel engines.
    engines = await engine.engine_core.call_utility_all_async("collective_rpc", "flinch_handshake")
    handshake = agreed_handshake([report for workers in engines for report in workers])
    models = state.openai_serving_chat.models
    facts = ModelFacts(
        root=models.base_model_paths[0].model_path,
        max_model_len=engine.model_config.max_model_len,
        vllm_version=vllm.__version__,
    )
    # Offline, the workers know the model only by its folder.
    return handshake.model_copy(update={"model": models.model_name(), "facts": facts, "stops_at_harm": True})


def watch_steps(engine: Any) -> Progress:
    """vLLM hands its output processor the scheduler's statistics, or None, with each step's outputs."""
    progress, update = Progress(), engine.output_processor.update_scheduler_stats

    def on_step(scheduler_stats: Any) -> None:
        progress.step()
        update(scheduler_stats)

    engine.output_processor.update_scheduler_stats = on_step
    return progress


def is_tapped(request: Any) -> bool:
    return TAP_ARG in (request.vllm_xargs or ())


async def validate_tap_request(server: Any, handshake: Handshake, request: Any, *, default_adapters: bool) -> Any:
    """Raise if the request cannot be tapped. Returns vLLM's own error for an unknown model, and else None."""
    mode, param = request.vllm_xargs[TAP_ARG], f"vllm_xargs.{TAP_ARG}"
    if mode not in get_args(TapMode):
        raise ApiError(400, f"{param} must be {' or '.join(map(repr, get_args(TapMode)))}.", param=param)
    if mode == "residuals" and not handshake.serves_residuals:
        raise ApiError(403, "This engine was not started to serve residuals.", param=param)
    stop_threshold(request.vllm_xargs)
    if request.use_beam_search:
        raise ApiError(400, "Beam search (use_beam_search) cannot be tapped.", param="use_beam_search")
    if error := await server._check_model(request):  # it may load the adapter that the request names
        return error
    if adapter := server._maybe_get_adapters(request, supports_default_mm_loras=default_adapters):
        message = f"The LoRA adapter {adapter.lora_name!r} cannot be tapped: the probe is the base model's."
        raise ApiError(400, message, param="model")
    return None


class _Choice(NamedTuple):
    closers: reasoning.Closers
    pieces: Pieces
    chars: CharCounter


class Recorder:
    """Moves the rows of one request from the engine's outputs into its signals."""

    def __init__(
        self,
        server: Any,
        handshake: Handshake,
        request: Any,
        reasoning_parser: Any = None,
        markers: Container[str] = (),
    ) -> None:
        width = handshake.manifest.width if handshake.manifest else TOKEN_STATS
        self.signals = Signals(handshake.bundle, width, request.vllm_xargs[TAP_ARG] == "residuals")
        self._server, self._request, self._parser, self._markers = server, request, reasoning_parser, markers
        self._choices: dict[int, _Choice] = {}

    def has_begun(self, choice: int) -> bool:
        return choice in self._choices

    def record(self, choice: int, result: Any, output: Any, text: str) -> None:
        """`text` is the output's, unless vLLM will drop that."""
        closers, pieces, chars = self._choices.get(choice) or self._begin(choice, result.prompt_token_ids)
        tokens, mask = output.token_ids, output.sampling_mask
        answer = reasoning.answer_offset(closers, tokens) if closers else None
        if answer is not None:
            closers.clear()
        try:
            self.signals.add(choice, len(tokens), mask.token_ids if mask else [], answer)
        except NoSignal as error:
            raise GenerationError(str(error)) from None
        chars.add(pieces.decode(tokens), text, output.finish_reason is not None, answer)

    def take(self, choice: int, content: str | None = None, calls_tool: bool = False) -> Signal | None:
        """The signal of the rows that are not yet sent. On chat, `content` is what is sent beside them."""
        signal = self.signals.take(choice)
        if signal and (chars := self._choices[choice].chars.count(content, calls_tool)) is not None:
            signal["chars"] = chars
        return signal

    def _begin(self, choice: int, prompt: list[int]) -> _Choice:
        self.signals.begin(choice, len(prompt), opens_reasoning(self._server.renderer.tokenizer, prompt))
        reasons = self._parser is not None and not self._parser.is_reasoning_end(prompt)
        closers = reasoning.closers(self._parser) if reasons else {}
        chars = CharCounter(self._markers, in_content=not reasons)
        self._choices[choice] = _Choice(closers, Pieces(self._server, self._request, prompt), chars)
        return self._choices[choice]
