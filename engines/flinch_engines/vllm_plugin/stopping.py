"""Ends a whole reply at the gateway's harm score.

vLLM shows such a reply to its server only once it is finished. But it asks the request's detokenizer for a stop string
at every step, and then aborts the request itself, so the harm stop poses as one.
"""

from typing import Any

from flinch_core.bundle.manifest import Manifest
from flinch_core.protocol.contract import HARM_STOP, STOP_ARG, TAP_ARG
from flinch_engines.harm_stop import HarmStop


class _StoppingDetokenizer:
    def __init__(self, detokenizer: Any, masks: list[Any], stop: HarmStop, width: int) -> None:
        """`masks` is the list to which vLLM adds each step's rows, after it has called `update`."""
        self._detokenizer, self._masks, self._stop, self._width = detokenizer, masks, stop, width
        self._read = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._detokenizer, name)

    def update(self, new_token_ids: list[int], stop_terminated: bool) -> str | None:
        stop_string: str | None = self._detokenizer.update(new_token_ids, stop_terminated)
        rows = [row[: self._width] for mask in self._masks[self._read :] for row in mask.to_nested_list()]
        self._read = len(self._masks)
        return stop_string or (HARM_STOP if self._stop.is_reached(rows) else None)


def stop_at_harm(engine: Any, manifest: Manifest) -> None:
    """A request that does not ask for it keeps vLLM's own detokenizer."""
    processor, add = engine.output_processor, engine.output_processor.add_request

    def add_request(request: Any, *args: Any, **kwargs: Any) -> None:
        add(request, *args, **kwargs)
        arguments = getattr(request.sampling_params, "extra_args", None) or {}
        state = processor.request_states[request.request_id] if TAP_ARG in arguments else None
        if state and arguments.get(STOP_ARG) and state.output_kind.name == "FINAL_ONLY":
            stop = HarmStop(manifest, arguments[STOP_ARG])
            state.detokenizer = _StoppingDetokenizer(
                state.detokenizer, state.sampling_mask_chunks, stop, manifest.width
            )

    processor.add_request = add_request
