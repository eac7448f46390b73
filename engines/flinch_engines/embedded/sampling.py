"""Picks one request's next token."""

from typing import Any

import torch
import transformers
from torch import Tensor

from flinch_engines.embedded.schema import EmbeddedRequest

_GREEDY_BELOW = 1e-5


class Sampler:
    """What the request leaves out comes from the model's generation config, as on vLLM."""

    def __init__(self, request: EmbeddedRequest, defaults: dict[str, Any], choice: int) -> None:
        def setting(name: str, neutral: float) -> Any:
            return next(value for value in (getattr(request, name), defaults.get(name), neutral) if value is not None)

        self.ignores_eos = request.ignore_eos
        self._presence, self._frequency = request.presence_penalty or 0, request.frequency_penalty or 0
        self._repetition = float(setting("repetition_penalty", 1))
        temperature = float(setting("temperature", 1))
        self._greedy = temperature < _GREEDY_BELOW
        self._warpers = [] if self._greedy else [transformers.TemperatureLogitsWarper(temperature)]
        if (min_p := setting("min_p", 0)) > 0:
            self._warpers.append(transformers.MinPLogitsWarper(min_p))
        if (top_k := setting("top_k", 0)) > 0:
            self._warpers.append(transformers.TopKLogitsWarper(top_k))
        if (top_p := setting("top_p", 1)) < 1:
            self._warpers.append(transformers.TopPLogitsWarper(top_p))
        self._random = torch.Generator()
        if request.seed is None:
            self._random.seed()
        else:
            self._random.manual_seed((request.seed + choice) % 2**63)

    def __call__(self, logits: Tensor, tokens: list[int], prompt_length: int) -> int:
        scores = logits[None].to("cpu", torch.float32, copy=True)
        if self._repetition != 1:
            scores = transformers.RepetitionPenaltyLogitsProcessor(self._repetition)(torch.tensor([tokens]), scores)
        if self._presence or self._frequency:
            seen, counts = torch.tensor(tokens[prompt_length:], dtype=torch.int64).unique(return_counts=True)
            scores[0, seen] -= self._presence + self._frequency * counts
        if self._greedy:
            return int(scores.argmax())
        for warper in self._warpers:
            scores = warper(None, scores)
        return int(torch.multinomial(scores.softmax(-1), 1, generator=self._random))
