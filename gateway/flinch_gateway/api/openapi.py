"""The OpenAPI document. The routes read their own bodies, for speed, so FastAPI cannot write it."""

from collections.abc import Mapping
from importlib.metadata import version

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from flinch_core.types import Json
from flinch_gateway.api.model_names import DOMAIN_HEADER


def document(posts: Mapping[str, type[BaseModel]], gets: list[str]) -> Json:
    inputs = [(schema, "validation") for schema in posts.values()]
    refs, schemas = models_json_schema(inputs, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
    answers = {"200": {"description": "As OpenAI or vLLM gives it"}, "default": {"description": "An OpenAI error"}}
    domain = {"name": DOMAIN_HEADER, "in": "header", "schema": {"type": "string"}}
    paths: Json = {path: {"get": {"responses": answers}} for path in gets}
    for path, schema in posts.items():
        body = {"required": True, "content": {"application/json": {"schema": refs[schema, "validation"]}}}
        paths[path] = {"post": {"parameters": [domain], "requestBody": body, "responses": answers}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Flinch", "version": version("flinch-gateway")},
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{}, {"key": []}],
    }
