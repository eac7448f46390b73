"""Parses a request's body. orjson is stricter than vLLM's parser, so what it rejects gets a slower second reading."""

import json
from collections.abc import Mapping
from typing import Any, NoReturn

import orjson

from flinch_core.errors import ApiError
from flinch_core.protocol.budget import Budget


async def parse(body: bytearray, headers: Mapping[str, str], budget: Budget) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise ApiError(415, "Content-Encoding: a compressed body is not supported.") from None
    if not (encoding := json.detect_encoding(body)).startswith("utf-8"):  # the limits on its shape read UTF-8
        raise ApiError(400, f"The request body is in {encoding.upper()}. It must be in UTF-8.")
    try:
        return await _mended(body, budget)
    except UnicodeDecodeError as error:
        raise ApiError(400, f"The request body is not JSON: byte {error.start} is not UTF-8.") from None
    except ValueError as error:
        raise ApiError(400, f"The request body is not JSON: {error}") from None


async def _mended(body: bytearray, budget: Budget) -> Any:
    """Drops a byte order mark, and puts U+FFFD for half of a surrogate pair, as a client leaves when it cuts a text."""
    await budget.turn_if_large()
    value = json.loads(body.decode("utf-8-sig"), parse_constant=_refuse_constant)
    await budget.turn_if_large()
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    await budget.turn_if_large()
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    await budget.turn_if_large()
    return orjson.loads(text)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number.")
