"""The text of each token. vLLM's outputs have only the text of all their tokens, less what a stop string holds back."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from vllm.sampling_params import SamplingParams
from vllm.v1.engine.detokenizer import IncrementalDetokenizer


class Pieces:
    """A second detokenizer for one choice, of the same kind and with the same settings as vLLM's own."""

    def __init__(self, server: Any, request: Any, prompt: list[int]) -> None:
        if (skip := request.skip_special_tokens) is None:
            skip = server.default_sampling_params.get("skip_special_tokens", True)
        spaces = request.spaces_between_special_tokens
        params = SamplingParams(skip_special_tokens=skip, spaces_between_special_tokens=spaces)
        asked: Any = SimpleNamespace(request_id="", sampling_params=params, prompt_token_ids=prompt, prompt_embeds=None)
        self._detokenizer: Any = IncrementalDetokenizer.from_new_request(server.renderer.tokenizer, asked)

    def decode(self, tokens: Sequence[int]) -> list[str]:
        detokenizer, pieces = self._detokenizer, []
        for token in tokens:
            detokenizer.token_ids.append(token)
            pieces.append(detokenizer.decode_next(token))
        return pieces
