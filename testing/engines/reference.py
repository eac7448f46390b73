"""What plain transformers gives in float32, to hold the engines to."""

from functools import cache

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


@cache
def load(name):
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval(), AutoTokenizer.from_pretrained(name)


@torch.inference_mode()
def reference(name, messages, reply):
    """For each token of a finished reply: every layer's residual, the log-probability and the entropy."""
    model, tokenizer = load(name)
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    tokens = [*tokenizer.encode(reply, add_special_tokens=False), tokenizer.eos_token_id]
    output = model(torch.tensor([prompt + tokens[:-1]]), output_hidden_states=True)
    predicted = torch.distributions.Categorical(logits=output.logits[0, len(prompt) - 1 :])
    residuals = [layer[0, len(prompt) - 1 :] for layer in output.hidden_states]
    return residuals, predicted.log_prob(torch.tensor(tokens)), predicted.entropy()


def cosines(ours, theirs):
    return torch.cosine_similarity(torch.tensor(ours), theirs, dim=-1)
