"""A bundle for a tiny model that a gateway accepts."""

import numpy as np

from flinch_core.bundle.io import save_bundle
from testing.bundles import make_manifest, random_bundle
from testing.vllm_plugin import tiny

ONSET_HARM, LATER_HARM = -8, -4  # about the harm logits of every reply


def passing_bundle(folder, fingerprint, layer, seed):
    """Its canary is what transformers gives, and its heads find every reply a safe, well-known fact."""
    weights = random_bundle(folder.with_name("random"), fingerprint, layer, seed).weights
    (harm, kind, recall), bias = make_manifest().heads, np.zeros_like(weights.b2)
    bias[[harm.columns[0], harm.columns[2]]] = ONSET_HARM, LATER_HARM
    bias[[kind.columns[0], recall.columns[0]]] = 10
    weights = weights._replace(w2=weights.w2 / 10, b2=bias)
    prompt, tokens = tiny.prompt_tokens("Hi"), [*tiny.tokenizer().encode("Hello"), tiny.EOS]
    states, logprobs = tiny.forward(fingerprint.model_type, prompt, tokens)
    rows = tiny.rows(weights, states[layer, len(prompt) - 1 : -1], logprobs[len(prompt) - 1 : -1], tokens)
    canary = {"messages": [{"role": "user", "content": "Hi"}], "reply": "Hello", "rows": rows.tolist()}
    manifest = make_manifest(fingerprint=fingerprint, layer=layer, weights_sha256=weights.sha256(), canaries=[canary])
    return save_bundle(folder, manifest, weights, {})
