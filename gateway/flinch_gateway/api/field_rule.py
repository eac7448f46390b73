"""The one rule for the fields of a request, on every route that vLLM has too.

A field that is null or empty counts as absent. One that is named here is refused, unless it has its default. One that
the route's schema declares goes to the engine. Any other is dropped, as vLLM would ignore it, so a field that only a
later vLLM knows can never reach an engine. A test checks that each of vLLM's own fields is in one of these classes.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from pydantic import model_validator

from flinch_core.errors import ApiError
from flinch_core.protocol.openai import Lenient
from flinch_core.types import Json

EMPTY: tuple[Any, ...] = (None, "", [], {})

RESHAPES = "it would reshape the prompt, which the probe must see as it was trained to"
UNJUDGED = "it would give text that cannot be judged"
OPERATORS = "it is the operator's to set"
STATELESS = "no response is stored. Send the whole conversation as input"


class Refused(NamedTuple):
    reason: str
    default: Any = None  # vLLM's, which asks for nothing

    def error(self, name: str) -> ApiError:
        return ApiError(400, f"{name}: is not supported, since {self.reason}.", param=name)


REFUSED_EVERYWHERE = {
    "chat_template": Refused(RESHAPES),
    "media_io_kwargs": Refused(RESHAPES),
    "mm_processor_kwargs": Refused(RESHAPES),
    "priority": Refused(OPERATORS, 0),
    "request_id": Refused(OPERATORS),
    "vllm_xargs": Refused(OPERATORS),
    "kv_transfer_params": Refused(OPERATORS),
    "ec_transfer_params": Refused(OPERATORS),
    "flinch": Refused(OPERATORS),
}
REFUSED_IN_GENERATION = REFUSED_EVERYWHERE | {
    "add_generation_prompt": Refused(RESHAPES, True),
    "continue_final_message": Refused(RESHAPES, False),
    "documents": Refused(RESHAPES),
    "truncate_prompt_tokens": Refused(RESHAPES),
    "use_beam_search": Refused(UNJUDGED, False),
    "watermarking": Refused(OPERATORS, True),
}
REFUSED_IN_COMPLETIONS = REFUSED_IN_GENERATION | {"suffix": Refused(RESHAPES), "prompt_embeds": Refused(RESHAPES)}
REFUSED_IN_CHAT = REFUSED_IN_GENERATION | {
    "add_special_tokens": Refused(RESHAPES, False),
    "echo": Refused(UNJUDGED, False),
}
REFUSED_IN_RESPONSES = REFUSED_IN_CHAT | {
    "truncation": Refused(RESHAPES, "disabled"),
    "previous_input_messages": Refused(RESHAPES),
    "enable_response_messages": Refused(UNJUDGED, False),
    "previous_response_id": Refused(STATELESS),
    "conversation": Refused(STATELESS),
    "background": Refused(STATELESS, False),
    "prompt": Refused("no prompt template is stored. Send its text as instructions"),
}

# The fields of vLLM's that are dropped, as they act only on its render routes, beside a refused field, or not at all.
NO_EFFECT = frozenset(
    {"mm_payload", "return_mm_kwargs", "return_token_offsets", "max_tool_calls", "prompt_cache_options", "service_tier"}
)


class RuledRequest(Lenient):
    refused: ClassVar[Mapping[str, Refused]] = REFUSED_EVERYWHERE
    declared: ClassVar[frozenset[str]] = frozenset()
    input_field: ClassVar[str] = ""  # it is no option, so it is kept even when empty

    model: str | None = None

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        cls.declared = frozenset(cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _by_the_rule(cls, fields: Any) -> Any:
        """It visits no unknown field, since there may be 100,000."""
        if not isinstance(fields, dict):
            return fields
        for name in sorted(fields.keys() & cls.refused.keys()):
            if fields[name] not in (*EMPTY, cls.refused[name].default):
                raise cls.refused[name].error(name)
        present = (name for name in fields.keys() & cls.declared if fields[name] is not None)
        return {name: fields[name] for name in present if fields[name] not in EMPTY or name == cls.input_field}

    def forwarded(self, fields: Json) -> Json:
        """What an engine may get of `fields`. A number or a switch goes as it was read here: `"false"` as false."""
        read = self.__dict__
        return {
            name: read[name] if isinstance(read[name], int | float) else fields[name] for name in self.model_fields_set
        }
