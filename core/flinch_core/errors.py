"""Errors that are written for the person who will read them."""

from collections.abc import Mapping, Sequence
from shlex import quote
from typing import Any


class FlinchError(Exception):
    """A fault that the user can mend. The command prints its message, with no traceback."""


class NoSignal(FlinchError):
    """The engine's measurements are missing or unusable, so the reply cannot be judged."""


class ApiError(FlinchError):
    """An error with an HTTP status, in the shape that OpenAI clients expect."""

    def __init__(
        self,
        status: int,
        message: str,
        *,
        param: str | None = None,
        code: str | int | None = None,
        kind: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.param, self.code, self.headers = status, param, code, headers
        self.kind = kind or ("invalid_request_error" if status < 500 else "server_error")

    def body(self) -> dict[str, Any]:
        return {"error": {"message": str(self), "type": self.kind, "param": self.param, "code": self.code}}

    @classmethod
    def invalid(cls, errors: Sequence[Mapping[str, Any]]) -> "ApiError":
        """The 400 for a request that failed pydantic's validation."""
        field, message = describe(errors)
        return cls(400, message, param=field or None)


def describe(errors: Sequence[Mapping[str, Any]]) -> tuple[str, str]:
    """The field at fault in pydantic's errors, and a sentence that names it. The input is never quoted."""
    error = errors[0]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).removeprefix(".")
    problem = "is not supported" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
    return field, f"{field}: {problem}" if field else problem


def train_hint(model: str) -> str:
    return f"Train a bundle for it with:\n    flinch probe train {quote(model)}"
