"""The hooks in vLLM's completions server."""

from contextlib import aclosing
from typing import Any

from flinch_core.protocol.contract import Handshake
from flinch_engines.vllm_plugin import adapter, frames
from flinch_engines.vllm_plugin.adapter import Stream
from flinch_engines.vllm_plugin.serving import Recorder, is_tapped, validate_tap_request


class TappedCompletions:
    """A request that does not ask for the tap goes straight to the `stock` function."""

    def __init__(self, server: adapter.CompletionServer, handshake: Handshake) -> None:
        self._server, self._handshake = server, handshake
        server.hook(self.render, self.stream, self.whole)

    async def render(self, stock: Any, request: Any) -> Any:
        error = is_tapped(request) and await validate_tap_request(self._server, self._handshake, request)
        return error or await stock(request)

    def stream(self, stock: Any, request: Any, prompts: Any, results: Stream, *args: Any, **kwargs: Any) -> Stream:
        if not is_tapped(request):
            untapped: Stream = stock(request, prompts, results, *args, **kwargs)
            return untapped
        recorder = Recorder(self._server, self._handshake, request)
        events = stock(request, prompts, _recorded(results, recorder, request), *args, **kwargs)
        return _with_signals(events, results, recorder)

    def whole(self, stock: Any, results: list[Any], request: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_tapped(request):
            return stock(results, request, *args, **kwargs)
        recorder = Recorder(self._server, self._handshake, request)
        outputs = [(result, output) for result in results for output in result.outputs]
        for index, (result, output) in enumerate(outputs):
            _record(recorder, request, index, result, output)
        response = stock(results, request, *args, **kwargs)
        for choice in response.choices:
            if signal := recorder.take(choice.index):
                choice.signal = signal
        return response


def _record(recorder: Recorder, request: Any, choice: int, result: Any, output: Any) -> None:
    if request.echo and not output.token_ids and not recorder.has_begun(choice):  # vLLM would echo with no row
        raise adapter.generation_error("The engine stopped before the first token.")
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
