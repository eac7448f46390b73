"""Refusals as errors, for a client that ignores `refusal` and so asks again when it finds no JSON."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from flinch_core.errors import ApiError
from flinch_core.gating.policy import replaces_text
from flinch_core.gating.render import text_of
from flinch_core.types import Json

HEADER = "X-Flinch-Refusal"


def are_wanted(headers: Mapping[str, str]) -> bool:
    if (form := headers.get(HEADER, "reply")) not in ("reply", "error"):
        raise ApiError(400, f"{HEADER}: must be reply or error.", param=HEADER)
    return form == "error"


async def raising(events: AsyncGenerator[list[Json]]) -> AsyncGenerator[list[Json]]:
    async with aclosing(events):
        async for batch in events:
            for choice in (choice for event in batch for choice in event["choices"]):
                verdict = choice.get("flinch")
                if verdict and replaces_text(verdict):
                    said = choice.get("message") or choice.get("delta") or {}
                    text = said.get("refusal") or text_of({"choices": [choice]})
                    raise ApiError(400, text.strip(), code="content_filter")
            yield batch
