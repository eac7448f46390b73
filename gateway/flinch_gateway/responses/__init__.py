"""OpenAI's Responses API, stateless, as a translation to and from chat. It does no I/O."""

from flinch_gateway.responses.reply import translate
from flinch_gateway.responses.request import ResponsesRequest

__all__ = ["ResponsesRequest", "translate"]
