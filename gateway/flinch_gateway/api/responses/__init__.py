"""OpenAI's Responses API, stateless, as a translation to and from chat. It does no I/O."""

from flinch_gateway.api.responses.events import translate
from flinch_gateway.api.responses.request import ResponsesRequest
from flinch_gateway.api.responses.steps import read

__all__ = ["ResponsesRequest", "read", "translate"]
