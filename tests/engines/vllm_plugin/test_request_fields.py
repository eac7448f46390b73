"""The gateway's rule for fields, held against the request models of the vLLM that is installed."""

import pytest

from flinch_gateway.api import schemas
from flinch_gateway.api.field_rule import EMPTY, NO_EFFECT
from flinch_gateway.api.responses.request import AS_IN_CHAT, ResponsesRequest
from testing.vllm_plugin.generated import ROUTES, documented_refusals

OURS = {
    "/v1/chat/completions": schemas.ChatCompletionRequest,
    "/v1/completions": schemas.CompletionRequest,
    "/v1/responses": ResponsesRequest,
    "/tokenize": schemas.Tokenize,
    "/detokenize": schemas.Detokenize,
    "/v1/embeddings": schemas.Embedding,
}

pytestmark = pytest.mark.usefixtures("needs_vllm")
each_route = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)


@each_route
def test_each_of_vllms_fields_has_a_class(route):
    ours = OURS[route.path]
    passed = ours.declared | (AS_IN_CHAT if ours is ResponsesRequest else set())
    assert not passed & ours.refused.keys()
    unclassed = route.request_model().model_fields.keys() - passed - ours.refused.keys() - NO_EFFECT
    assert not unclassed, "Declare each in its route's schema, or name it in field_rule.py."


@each_route
def test_vllms_default_for_a_refused_field_is_never_refused(route):
    refused, theirs = OURS[route.path].refused, route.request_model().model_fields
    defaults = {name: theirs[name].default for name in refused.keys() & theirs.keys() - {"request_id"}}  # it is random
    assert {name: value for name, value in defaults.items() if value not in (*EMPTY, refused[name].default)} == {}


def test_the_manual_lists_exactly_the_refused_fields():
    refused = {name for schema in OURS.values() for name in schema.refused}
    assert documented_refusals() == refused | {"chat_template_kwargs", "task", "tool_choice"}
