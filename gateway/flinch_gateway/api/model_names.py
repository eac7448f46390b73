"""The model and the domain that a request names. A wrong name is an error, never a fallback."""

from collections.abc import Mapping

from flinch_core.errors import ApiError
from flinch_gateway.auth.keys import Caller

DOMAIN_HEADER = "X-Flinch-Domain"


def listed(models: Mapping[str, bool], caller: Caller) -> list[str]:
    suffixes = ["", *(f"@{domain}" for domain in caller.domains)]
    usable = filter(caller.may_use, models)
    return [model + suffix for model in usable for suffix in (suffixes if models[model] else [""])]


def only_model(models: Mapping[str, bool], caller: Caller, generates: bool) -> str:
    """For a request that names none, as vLLM allows. Empty if there is none to use."""
    usable = [model for model in models if models[model] == generates and caller.may_use(model)]
    if len(usable) > 1:
        raise ApiError(400, f"model: name one of {', '.join(usable)}.", param="model")
    return usable[0] if usable else ""


def resolve_model_and_domain(
    name: str, headers: list[str], models: Mapping[str, bool], caller: Caller
) -> tuple[str, str]:
    """From a name such as `my-model@medical`. What a key may not use looks as if it did not exist."""
    model, at, suffix = (name, "", "") if name in models else name.rpartition("@")
    if model not in models or not caller.may_use(model):
        usable = " or ".join(filter(caller.may_use, models)) or "a model that this key is bound to"
        raise ApiError(404, f"model: {name[:200]!r} is not served here. Use {usable}.", param="model", code=_NOT_FOUND)
    if at and suffix not in caller.domains:
        raise ApiError(404, f"model: {_no_domain(suffix, caller)}", param="model", code=_NOT_FOUND)
    named = {*headers, suffix} if at else set(headers)
    if len(named) > 1:
        raise ApiError(400, f"{DOMAIN_HEADER}: the request names more than one domain.", param=DOMAIN_HEADER)
    domain = named.pop() if named else caller.default_domain
    if domain not in caller.domains:
        raise ApiError(400, f"{DOMAIN_HEADER}: {_no_domain(domain, caller)}", param=DOMAIN_HEADER)
    return model, domain


_NOT_FOUND = "model_not_found"


def _no_domain(domain: str, caller: Caller) -> str:
    return f"there is no domain {domain[:64]!r}. The domains are {', '.join(caller.domains)}."
