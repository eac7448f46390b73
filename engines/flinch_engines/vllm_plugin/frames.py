"""Puts a signal into a completions event that vLLM has already rendered, without parsing it."""

from collections.abc import Callable

import orjson

from flinch_core.protocol.contract import Signal

# A quote inside a JSON string is escaped, so neither a request's id nor a model's name can hold this.
_CHOICE = '"choices":[{"index":'


def attach_signal(frame: str, take: Callable[[int], Signal | None]) -> str:
    """vLLM gives each choice an event of its own. Usage, errors and the end mark have none, and pass unchanged."""
    head, found, rest = frame.partition(_CHOICE)
    index, _, tail = rest.partition(",")
    if not found or not (signal := take(int(index))):
        return frame
    return f'{head}{_CHOICE}{index},"signal":{orjson.dumps(signal).decode()},{tail}'
