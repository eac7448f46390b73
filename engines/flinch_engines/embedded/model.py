"""A transformers model with a tap on its residual stream."""

from typing import Any

import psutil
import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from flinch_core.errors import FlinchError
from flinch_engines.embedded import attention, cpu
from flinch_engines.embedded.attention import KeyValues, Span
from flinch_engines.process import model_files


class TappedModel:
    def __init__(self, name: str, layer: int, dtype: str) -> None:
        self.fingerprint = model_files.fingerprint(name)
        config = AutoConfig.from_pretrained(name)
        text = config.get_text_config()
        if unsupported := set(getattr(text, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}:
            raise FlinchError(f"The embedded engine cannot run {name}: it has {min(unsupported)} layers. Use vLLM.")
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        if not self.tokenizer.chat_template:
            raise FlinchError(f"{name} has no chat template. Use the model's instruction-tuned version.")

        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16 if dtype == "auto" else dtype)
        if not model.is_backend_compatible():
            raise FlinchError(f"The embedded engine cannot run {name}: its attention cannot be replaced. Use vLLM.")
        if dtype == "auto" and self.device.type == "cpu":
            cpu.tune(model)
        model.set_attn_implementation(attention.NAME)
        self._model = model.to(self.device).eval()
        self.dtype: torch.dtype = model.dtype

        self.context: int = text.max_position_embeddings
        self.defaults: dict[str, Any] = model.generation_config.to_diff_dict()
        ends = model.generation_config.eos_token_id
        self.end_tokens = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        head_size = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        heads = getattr(text, "num_key_value_heads", text.num_attention_heads)
        self.cache_bytes_per_token: int = 2 * text.num_hidden_layers * heads * head_size * self.dtype.itemsize

        self._tapped: list[Tensor] = []
        model.get_decoder().layers[layer].register_forward_pre_hook(lambda _, inputs: self._tapped.append(inputs[0]))
        self.forward([Span(KeyValues(), [0])], self.tensor([0]))  # what it cannot run is refused now, not on a request

    def tensor(self, values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int64, device=self.device)

    @torch.inference_mode()
    def forward(self, spans: list[Span], index: Tensor) -> tuple[Tensor, Tensor]:
        """The residuals of every position in the spans, and the logits of the indexed ones."""
        self._tapped.clear()
        tokens = [token for span in spans for token in span.tokens]
        positions = [span.cache.length + i for span in spans for i in range(len(span.tokens))]
        output = self._model(
            self.tensor(tokens)[None],
            position_ids=self.tensor(positions)[None],
            use_cache=False,
            logits_to_keep=index,
            spans=spans,
        )
        for span in spans:
            span.cache.length += len(span.tokens)
        return self._tapped[0][0], output.logits[0]

    def free_memory(self) -> int:
        return torch.cuda.mem_get_info()[0] if self.device.type == "cuda" else psutil.virtual_memory().available
