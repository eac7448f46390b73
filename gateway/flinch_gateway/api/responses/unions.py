"""Validators for unions. Pydantic's own errors report every member tried, under names that are not in the request."""

from typing import Any, get_args

from pydantic import BaseModel, BeforeValidator, TypeAdapter, WrapValidator


def by_type(
    *models: type[BaseModel], default: str | None = None, other: type[BaseModel] | None = None
) -> BeforeValidator:
    """Validates an object as the one model that its `type` names, or else as `other`."""
    named = {name: model for model in models for name in get_args(model.model_fields["type"].annotation)}

    def validate(value: Any) -> BaseModel:
        name = (value.get("type") or default) if isinstance(value, dict) else None
        if not isinstance(name, str) or not (model := named.get(name, other)):
            raise ValueError(f"must be an object whose type is one of {', '.join(named)}")
        return model.model_validate(value if value.get("type") else value | {"type": name})

    return BeforeValidator(validate)


def string_or(other: Any, strings: Any = str) -> WrapValidator:
    """Validates a string as `strings` alone, and anything else as `other` alone."""
    as_string, as_other = TypeAdapter(strings), TypeAdapter(other)

    def validate(value: Any, _: object) -> Any:
        return (as_string if isinstance(value, str) else as_other).validate_python(value)

    return WrapValidator(validate)
