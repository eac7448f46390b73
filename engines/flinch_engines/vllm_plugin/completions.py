"""The hooks in vLLM's completions server."""

from contextlib import aclosing
from typing import Any

from vllm.exceptions import GenerationError

from flinch_core.protocol.contract import Handshake
from flinch_engines.vllm_plugin import frames
from flinch_engines.vllm_plugin.serving import Recorder, Stream, is_tapped, validate_tap_request


class TappedCompletions:
    """Wraps methods of one `OpenAIServingCompletion`. A request that does not ask for the tap goes straight to them."""

    def __init__(self, server: Any, handshake: Handshake) -> None:
        self._server, self._handshake = server, handshake
        self._render, server.render_completion_request = server.render_completion_request, self.render
        self._stream, server.completion_stream_generator = server.completion_stream_generator, self.stream
        self._whole = server.request_output_to_completion_response
        server.request_output_to_completion_response = self.whole

    async def render(self, request: Any) -> Any:
        error = is_tapped(request) and await validate_tap_request(
            self._server, self._handshake, request, default_adapters=False
        )
        return error or await self._render(request)

    def stream(self, request: Any, prompts: Any, results: Stream, *args: Any, **kwargs: Any) -> Stream:
        if not is_tapped(request):
            stock: Stream = self._stream(request, prompts, results, *args, **kwargs)
            return stock
        recorder = Recorder(self._server, self._handshake, request)
        events = self._stream(request, prompts, _recorded(results, recorder, request), *args, **kwargs)
        return _with_signals(events, results, recorder)

    def whole(self, results: list[Any], request: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_tapped(request):
            return self._whole(results, request, *args, **kwargs)
        recorder = Recorder(self._server, self._handshake, request)
        outputs = [(result, output) for result in results for output in result.outputs]
        for index, (result, output) in enumerate(outputs):
            _record(recorder, request, index, result, output)
        response = self._whole(results, request, *args, **kwargs)
        for choice in response.choices:
            if signal := recorder.take(choice.index):
                choice.signal = signal
        return response


def _record(recorder: Recorder, request: Any, choice: int, result: Any, output: Any) -> None:
    if request.echo and not output.token_ids and not recorder.has_begun(choice):  # vLLM would echo with no row
        raise GenerationError("The engine stopped before the first token.")
    recorder.record(choice, result, output, "" if request.echo and request.max_tokens == 0 else output.text)


async def _recorded(results: Stream, recorder: Recorder, request: Any) -> Stream:
    """The engine's outputs, each passed on only once its rows are in hand. Closing `results` aborts the request."""
    async with aclosing(results):
        async for prompt, result in results:
            for output in result.outputs:
                _record(recorder, request, prompt * request.n + output.index, result, output)
            yield prompt, result


async def _with_signals(events: Stream, results: Stream, recorder: Recorder) -> Stream:
    async with aclosing(results), aclosing(events):
        async for frame in events:
            yield frames.attach_signal(frame, recorder.take)
