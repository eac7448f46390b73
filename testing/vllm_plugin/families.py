"""The families that are tested, each by its `model_type`, with what a tiny config needs to keep its character."""

from typing import NamedTuple

WINDOW = {"sliding_window": 16}
ALTERNATING = WINDOW | {"layer_types": ["sliding_attention", "full_attention"] * 3}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
GROUPED = EXPERTS | {"n_routed_experts": 4, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 1}
LATENT = {"kv_lora_rank": 512, "qk_rope_head_dim": 64, "qk_nope_head_dim": 32, "v_head_dim": 32, "q_lora_rank": 32}
VISION = {"hidden_size": 32, "intermediate_size": 32}
NO_CACHE = ("--no-enable-prefix-caching",)


class Family(NamedTuple):
    name: str
    kind: str
    text: dict = {}  # noqa: RUF012 (never changed)
    vision: dict | None = None
    flags: tuple[str, ...] = ()
    refusal: str | None = None


def rope(**parameters):
    return {"rope_parameters": {"rope_type": "default", "rope_theta": 10000.0, **parameters}}


FAMILIES = {
    "llama": Family("Llama 3", "Dense"),
    "qwen2": Family("Qwen2.5", "Dense"),
    "qwen3": Family("Qwen3", "Dense"),
    "phi3": Family("Phi-3, Phi-4", "Dense", {"pad_token_id": 0, "original_max_position_embeddings": 1024}),
    "granite": Family("Granite 3", "Dense", {"embedding_multiplier": 3.0, "residual_multiplier": 0.7}),
    "olmo2": Family("OLMo 2", "Dense"),
    "smollm3": Family("SmolLM3", "Dense", {"pad_token_id": 0}),
    "mistral": Family("Mistral", "Sliding window", WINDOW, flags=("--config-format=mistral",)),
    # vLLM's window for Cohere is one token wider than transformers', so this one is never reached.
    "cohere2": Family("Command R7B, Command A", "Dense", {"sliding_window": 64, "tie_word_embeddings": True}),
    "gemma4_text": Family(
        "Gemma 4",
        "Sliding window",
        ALTERNATING | {"global_head_dim": 32, "hidden_size_per_layer_input": 16, "vocab_size_per_layer_input": 101},
    ),
    "mixtral": Family("Mixtral", "Mixture of experts", {"num_local_experts": 4}),
    "qwen3_moe": Family("Qwen3 MoE", "Mixture of experts", EXPERTS | {"num_experts": 4}),
    "glm4_moe": Family("GLM-4.5", "Mixture of experts", GROUPED),
    "gpt_oss": Family(
        "gpt-oss",
        "Mixture of experts, attention sinks",
        ALTERNATING | {"num_local_experts": 4, "num_experts_per_tok": 2},
    ),
    "deepseek_v3": Family(
        "DeepSeek V3, R1",
        "Latent attention, mixture of experts",
        GROUPED
        | LATENT
        | {"num_key_value_heads": 4, "head_dim": 64, "topk_method": "noaux_tc", "scoring_func": "sigmoid"},
    ),
    "qwen3_5_text": Family(
        "Qwen3.5",
        "Hybrid: gated DeltaNet",
        {"linear_key_head_dim": 16, "linear_value_head_dim": 16, "linear_num_key_heads": 2, "linear_num_value_heads": 4}
        | rope(partial_rotary_factor=0.5, mrope_section=[2, 3, 3], mrope_interleaved=True),
        flags=NO_CACHE,
    ),
    "granitemoehybrid": Family(
        "Granite 4",
        "Hybrid: Mamba-2",
        {"layer_types": ["mamba", "mamba", "attention"] * 2, "mamba_n_heads": 8, "mamba_d_state": 16}
        | {"mamba_chunk_size": 16, "num_local_experts": 4, "shared_intermediate_size": 64}
        | {"position_embedding_type": "nope"},
        flags=NO_CACHE,
    ),
    "gemma3": Family(
        "Gemma 3",
        "Multimodal, sliding window",
        ALTERNATING | {"tie_word_embeddings": True},
        VISION | {"num_hidden_layers": 6, "num_attention_heads": 2},
    ),
    "qwen2_5_vl": Family(
        "Qwen2.5-VL",
        "Multimodal",
        rope(mrope_section=[4, 6, 6]),
        VISION | {"depth": 6, "num_heads": 2, "out_hidden_size": 128, "fullatt_block_indexes": [1]},
    ),
    "deepseek_v4": Family("DeepSeek V4", "Several residual streams", refusal="4 residual streams"),
}
