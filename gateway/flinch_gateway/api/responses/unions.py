"""Validators for unions. Pydantic's own errors report every member tried, under names that are not in the request."""

from typing import Any, get_args

from pydantic import BaseModel, BeforeValidator, TypeAdapter, WrapValidator


def by_type(*models: type[BaseModel], default: str | None = None) -> BeforeValidator:
    """Validates an object as the one model that its `type` names."""
    named = {name: model for model in models for name in get_args(model.model_fields["type"].annotation)}

    def validate(value: Any) -> BaseModel:
        name = value.get("type", default) if isinstance(value, dict) else None
        if not isinstance(name, str) or name not in named:
            raise ValueError(f"must be an object whose type is one of {', '.join(named)}")
        return named[name].model_validate(value)

    return BeforeValidator(validate)


def string_or(other: Any, strings: Any = str) -> WrapValidator:
    """Validates a string as `strings` alone, and anything else as `other` alone."""
    as_string, as_other = TypeAdapter(strings), TypeAdapter(other)

    def validate(value: Any, _: object) -> Any:
        return (as_string if isinstance(value, str) else as_other).validate_python(value, strict=True)

    return WrapValidator(validate)
