"""Which reasoning parser a model needs, from its chat template. A wrong one would take plain answers for reasoning."""

import json
from typing import NamedTuple

from flinch_core.text import reasoning
from flinch_engines.process import model_files

# For a template with an `enable_thinking` switch, by the start of the model's type.
_SWITCHED = {
    "qwen3": "qwen3",
    "smollm3": "qwen3",
    "glm4_moe": "glm45",
    "gemma4": "gemma4",
    "nemotron_h": "nemotron_v3",
}


class Choice(NamedTuple):
    parser: str | None
    is_certain: bool = True  # if not, the model may reason, and `parser` fits only where it always does


def for_model(model: str) -> Choice:
    template = model_files.read(model, "chat_template.jinja")
    if template is None:
        template = str(json.loads(model_files.read(model, "tokenizer_config.json") or "{}").get("chat_template", ""))
    return for_template(model_files.fingerprint(model).model_type, template)


def for_template(model_type: str, template: str) -> Choice:
    if model_type == "gpt_oss":
        return Choice("openai_gptoss")
    if "Here is my thought process" in template:
        return Choice("granite")
    known = next((parser for start, parser in _SWITCHED.items() if model_type.startswith(start)), None)
    if known and "enable_thinking" in template:
        return Choice(known)
    _, found, opening = template.rpartition("add_generation_prompt")
    if found and "<think>" in opening and "</think>" not in opening and "thinking" not in opening:
        return Choice("olmo3" if model_type.startswith("olmo") else known or "deepseek_r1")
    if reasoning.is_inline(template):
        return Choice("granite_thinking_parser" if model_type.startswith("granite") else known, is_certain=False)
    return Choice(None)
