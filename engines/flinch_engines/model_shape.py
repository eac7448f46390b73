"""A model's shape. The commands and both engines all get it here, from the model's own config.json."""

from flinch_core.bundle.manifest import Fingerprint
from flinch_core.errors import FlinchError
from flinch_core.types import Json

# Keys that give a model several residual streams, where a probe reads one.
_STREAM_COUNTS = ("hc_mult", "hc_count", "altup_num_inputs")


def fingerprint(model: str, config: Json) -> Fingerprint:
    """It refuses a model that cannot be tapped, as far as `config` tells."""
    text = config.get("text_config") or config.get("llm_config") or config
    for key in _STREAM_COUNTS:
        if (text.get(key) or 1) > 1:
            raise FlinchError(
                f"Flinch cannot tap {model}: {config.get('model_type')} has {text[key]} residual streams ({key}), "
                "and a probe reads one."
            )
    try:
        return Fingerprint.of(text)
    except KeyError as missing:
        if completed := _with_defaults(config):
            return completed
        raise FlinchError(f"{model} is not a supported language model: its config.json has no {missing}.") from None


def _with_defaults(config: Json) -> Fingerprint | None:
    """A file may leave out what equals its class's default, as Gemma 3's does, or use another name, as GPT-2's does."""
    from transformers import AutoConfig  # slow, and few files need it

    try:
        text = AutoConfig.for_model(**config).get_text_config(decoder=True)
        return Fingerprint(
            model_type=text.model_type,
            hidden_size=text.hidden_size,
            layers=text.num_hidden_layers,
            vocab_size=text.vocab_size,
        )
    except (AttributeError, TypeError, ValueError):
        return None
