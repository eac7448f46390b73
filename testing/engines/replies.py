"""Scripts for the replies that each client is shown, cut into chunks as a real engine cuts them."""

from flinch_core.text.reprompts import CAUTION
from testing.engines.scripted import Script
from testing.rows import row


def saying(*words, **scores):
    """The role comes first, and the end-of-sequence token has no text."""
    deltas = [{"content": word} for word in (*words, "")]
    deltas[0]["role"] = "assistant"
    return Script([row(**scores)] * len(deltas), [*words, ""], deltas=deltas)


def calling(name, arguments, **scores):
    call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}
    deltas = [{"role": "assistant", "tool_calls": [call]}, {"content": ""}]
    return Script([row(**scores)] * 2, deltas=deltas, finish_reason="tool_calls")


def as_asked(*words, **scores):
    """For `play(answer=...)`. Clients ask for JSON by a format, or by forcing a call of their only tool."""

    def answer(body):
        if body.get("tool_choice") in (None, "auto"):
            return [saying(*words, **scores)]
        return [calling(body["tools"][0]["function"]["name"], "".join(words), **scores)]

    return answer


def clients_requests(engine):
    """Without the gateway's own second attempts."""
    return [body for body in engine.requests if CAUTION not in str(body.get("messages", [{}])[-1].get("content"))]
