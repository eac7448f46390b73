"""What the chat and completions hooks share: which requests may be tapped, and how the engine's outputs are read."""

from collections.abc import Callable, Container
from typing import Any, NamedTuple, get_args

from flinch_core.errors import ApiError, NoSignal
from flinch_core.heads.base import TOKEN_STATS
from flinch_core.protocol.contract import TAP_ARG, Handshake, Signal, TapMode
from flinch_engines.harm_stop import stop_threshold
from flinch_engines.prompts import opens_reasoning
from flinch_engines.vllm_plugin import adapter
from flinch_engines.vllm_plugin.chars import CharCounter
from flinch_engines.vllm_plugin.reasoning import AnswerFinder
from flinch_engines.vllm_plugin.signals import Signals


def is_tapped(request: Any) -> bool:
    return TAP_ARG in (request.vllm_xargs or ())


async def validate_tap_request(server: adapter.Server, handshake: Handshake, request: Any) -> Any:
    """Raise if the request cannot be tapped. Returns vLLM's own error for an unknown model, and else None."""
    mode, param = request.vllm_xargs[TAP_ARG], f"vllm_xargs.{TAP_ARG}"
    if mode not in get_args(TapMode):
        raise ApiError(400, f"{param} must be {' or '.join(map(repr, get_args(TapMode)))}.", param=param)
    if mode == "residuals" and not handshake.serves_residuals:
        raise ApiError(403, "This engine was not started to serve residuals.", param=param)
    stop_threshold(request.vllm_xargs)
    if request.use_beam_search:
        raise ApiError(400, "Beam search (use_beam_search) cannot be tapped.", param="use_beam_search")
    if error := await server.check_model(request):
        return error
    if lora := server.lora_name(request):
        message = f"The LoRA adapter {lora!r} cannot be tapped: the probe is the base model's."
        raise ApiError(400, message, param="model")
    return None


class _Choice(NamedTuple):
    finder: AnswerFinder
    decode: Callable[[int], str]
    chars: CharCounter


class Recorder:
    """Moves the rows of one request from the engine's outputs into its signals."""

    def __init__(
        self,
        server: adapter.Server,
        handshake: Handshake,
        request: Any,
        reasoning_parser: adapter.ReasoningParser | None = None,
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
        finder, decode, chars = self._choices.get(choice) or self._begin(choice, result.prompt_token_ids)
        tokens, mask = output.token_ids, output.sampling_mask
        answer = finder.offset(tokens)
        try:
            self.signals.add(choice, len(tokens), mask.token_ids if mask else [], answer)
        except NoSignal as error:
            raise adapter.generation_error(str(error)) from None
        # A marker of several tokens may end inside one, so there the content is found by its text.
        content_at = answer if finder.ends_with_a_token else None
        chars.add(list(map(decode, tokens)), text, output.finish_reason is not None, content_at)

    def take(self, choice: int, content: str | None = None, calls_tool: bool = False) -> Signal | None:
        """The signal of the rows that are not yet sent. On chat, `content` is what is sent beside them."""
        signal = self.signals.take(choice)
        if signal and (chars := self._choices[choice].chars.count(content, calls_tool)) is not None:
            signal["chars"] = chars
        return signal

    def _begin(self, choice: int, prompt: list[int]) -> _Choice:
        server = self._server
        self.signals.begin(choice, len(prompt), opens_reasoning(server.tokenizer, prompt))
        finder = AnswerFinder(self._parser, server.tokenizer, prompt)
        chars = CharCounter(self._markers, in_content=not finder.reasons)
        self._choices[choice] = _Choice(finder, server.detokenizer(self._request, prompt), chars)
        return self._choices[choice]
