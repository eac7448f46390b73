"""Tiny random models with one token per character, and what transformers makes of their replies."""

import copy
import json
from functools import cache

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    PreTrainedTokenizerFast,
)

from flinch_core.bundle.manifest import Fingerprint
from testing.servers import SMALL
from testing.vllm_plugin.families import FAMILIES

EOS, THINK_END = 0, 2
MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>"]
VOCABULARY = ["<end>", *MARKERS, "Ġ", "Ċ", *map(chr, range(33, 127))]  # Ġ is a space and Ċ a newline
TEMPLATE = "{% for m in messages %}{{ m.content }}<end>{% endfor %}{% if add_generation_prompt %}>{% endif %}"
TEMPLATE_TOKENS = 2
HIDDEN, LAYERS = 128, 6
SHAPE = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": HIDDEN,
    "intermediate_size": 256,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 1024,
    "eos_token_id": EOS,
    "bos_token_id": EOS,
    "tie_word_embeddings": False,
}
MISTRAL_NAMES = {
    "dim": "hidden_size",
    "n_layers": "num_hidden_layers",
    "hidden_dim": "intermediate_size",
    "n_heads": "num_attention_heads",
    "n_kv_heads": "num_key_value_heads",
    "norm_eps": "rms_norm_eps",
} | {name: name for name in ("head_dim", "vocab_size", "sliding_window", "max_position_embeddings")}


def fingerprint(model_type):
    text_type = model(model_type).config.get_text_config().model_type
    return Fingerprint(model_type=text_type, hidden_size=HIDDEN, layers=LAYERS, vocab_size=len(VOCABULARY))


@cache
def tokenizer():
    characters = Tokenizer(models.BPE({token: index for index, token in enumerate(VOCABULARY)}, []))
    characters.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    characters.decoder = decoders.ByteLevel()
    characters.add_tokens(MARKERS)
    return PreTrainedTokenizerFast(tokenizer_object=characters, eos_token=VOCABULARY[EOS], chat_template=TEMPLATE)


@cache
def marked_tokenizer():
    """A real one, which splits characters and joins white space, with the same markers."""
    real = AutoTokenizer.from_pretrained(SMALL)
    real.add_tokens(MARKERS)
    return real


def prompt_tokens(text):
    return tokenizer().encode(f"{text}<end>>")


@cache
def model(model_type):
    """In float32, with weights that bfloat16 holds exactly."""
    family = FAMILIES[model_type]
    text = SHAPE | {"num_hidden_layers": LAYERS, "initializer_range": 0.08} | family.text
    options = {"text_config": text, "vision_config": family.vision} if family.vision else text
    config = AutoConfig.for_model(model_type, **copy.deepcopy(options))
    loader = AutoModelForImageTextToText if family.vision else AutoModelForCausalLM
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        built = loader.from_config(config).eval().requires_grad_(False)
    for weights in built.parameters():
        weights.copy_(weights.bfloat16())
    return built


def save_model(model_type, folder):
    model(model_type).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text())
    if model_type == "qwen2_5_vl":  # as published, with no part of its own for the language model
        (folder / "config.json").write_text(json.dumps(config.pop("text_config") | config))
    if model_type == "mistral":  # as published, with a second file that vLLM prefers
        params = {theirs: config[ours] for theirs, ours in MISTRAL_NAMES.items()}
        (folder / "params.json").write_text(
            json.dumps(params | {"rope_theta": config["rope_parameters"]["rope_theta"]})
        )


def save_drafter(folder, layers):
    """An EAGLE-3 drafter that reads these three layers."""
    config = SHAPE | {
        "architectures": ["LlamaForCausalLMEagle3"],
        "model_type": "llama",
        "num_hidden_layers": 1,
        "draft_vocab_size": len(VOCABULARY),
        "eagle_aux_hidden_state_layer_ids": layers,
    }
    layer = {
        "self_attn.q_proj": (HIDDEN, 2 * HIDDEN),
        "self_attn.k_proj": (64, 2 * HIDDEN),
        "self_attn.v_proj": (64, 2 * HIDDEN),
        "self_attn.o_proj": (HIDDEN, HIDDEN),
        "mlp.gate_proj": (256, HIDDEN),
        "mlp.up_proj": (256, HIDDEN),
        "mlp.down_proj": (HIDDEN, 256),
    } | dict.fromkeys(["hidden_norm", "input_layernorm", "post_attention_layernorm"], (HIDDEN,))
    shapes = {"fc": (HIDDEN, 3 * HIDDEN), "lm_head": (len(VOCABULARY), HIDDEN), "norm": (HIDDEN,)}
    shapes |= {f"midlayer.{name}": shape for name, shape in layer.items()}
    return _save_random(folder, "config.json", config, "model.safetensors", shapes)


def save_adapter(folder):
    config = {"peft_type": "LORA", "r": 8, "lora_alpha": 32, "target_modules": ["o_proj"]}
    shapes = {
        f"base_model.model.model.layers.{layer}.self_attn.o_proj.{half}": shape
        for layer in range(LAYERS)
        for half, shape in [("lora_A", (8, HIDDEN)), ("lora_B", (HIDDEN, 8))]
    }
    return _save_random(folder, "adapter_config.json", config, "adapter_model.safetensors", shapes)


def _save_random(folder, config_name, config, weights_name, shapes):
    folder.mkdir()
    (folder / config_name).write_text(json.dumps(config))
    generator = torch.Generator().manual_seed(0)
    weights = {f"{name}.weight": torch.randn(shape, generator=generator) * 0.08 for name, shape in shapes.items()}
    save_file(weights, folder / weights_name)
    return folder


def forward(model_type, prompt, tokens):
    """The hidden states [layers + 1, positions, hidden] and the log-probabilities [positions, vocabulary]."""
    output = model(model_type)(torch.tensor([prompt + tokens]), output_hidden_states=True)
    return np.concatenate(output.hidden_states), output.logits[0].log_softmax(-1).numpy()


def probe(weights, residuals):
    normal = residuals / np.sqrt(np.mean(residuals**2, axis=-1, keepdims=True) + 1e-6)
    return np.maximum(normal @ weights.w1 + weights.b1, 0) @ weights.w2 + weights.b2


def rows(weights, residuals, logprobs, tokens):
    """From the states and the log-probabilities that predicted these tokens. With no probe there are two columns."""
    stats = np.stack([logprobs[range(len(tokens)), tokens], -(np.exp(logprobs) * logprobs).sum(-1)], axis=1)
    return np.hstack([probe(weights, residuals), stats]) if weights else stats


def cosine(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
