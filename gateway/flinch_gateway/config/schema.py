"""The operator's YAML file: domains and their policies, keys, and limits."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, field_validator, model_validator

from flinch_core.errors import FlinchError, describe
from flinch_core.gating.policy import BUILT_IN, Policy, Settings
from flinch_gateway.api.template_kwargs import RESERVED
from flinch_gateway.config.limits import Limits

MAX_BYTES = 2**20

DomainName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=64)]
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[a-z0-9._:\[\]-]+")  # as a browser sends it, or it would never match


class Retention(Settings):
    days: PositiveFloat = 30  # of decisions and labels
    text_days: PositiveFloat = 7


class Key(Settings):
    sha256: str | None = Field(None, pattern=r"^[0-9a-fA-F]{64}$")
    env: str | None = Field(None, min_length=1)
    file: str | None = Field(None, min_length=1)
    domains: list[str] | None = Field(None, min_length=1)
    default_domain: str | None = None
    models: list[str] | None = Field(None, min_length=1)
    requests_per_minute: PositiveInt | None = None
    max_concurrent: PositiveInt | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if [self.sha256, self.env, self.file].count(None) != 2:
            raise ValueError("give exactly one of sha256, env and file")
        if self.domains and self.default_domain not in (None, *self.domains):
            raise ValueError("default_domain must be one of the key's domains")
        return self

    def allowed_domains(self, fallback: str) -> tuple[tuple[str, ...], str]:
        """Its domains and its default. A key that lists none gets only the default, so it cannot pick a looser one."""
        default = self.default_domain or (self.domains[0] if self.domains else fallback)
        return tuple(self.domains or [default]), default


class Config(Settings):
    default_domain: str = "general"
    domains: dict[DomainName, Policy] = Field(default_factory=BUILT_IN.copy)
    keys: dict[str, Key] = Field(default_factory=dict)
    limits: Limits = Limits()
    retention: Retention = Retention()
    allowed_template_kwargs: list[str] = Field(default_factory=list)  # beside the switches for reasoning
    cors_origins: list[str] = Field(default_factory=list)

    @field_validator("allowed_template_kwargs")
    @classmethod
    def _are_the_templates_own(cls, names: list[str]) -> list[str]:
        if reserved := RESERVED.intersection(names):
            raise ValueError(f"{min(reserved)} cannot be allowed, since it reshapes the prompt under any template")
        return names

    @field_validator("cors_origins")
    @classmethod
    def _are_origins(cls, origins: list[str]) -> list[str]:
        if not all(map(_ORIGIN.fullmatch, origins)):
            raise ValueError('each must be "*" or an origin in lower case with no path, such as https://chat.example')
        return origins

    @field_validator("domains", mode="before")
    @classmethod
    def _over_the_built_ins(cls, domains: Any) -> Any:
        """What the file leaves out of a built-in domain stays: a new threshold must not loosen the rest."""
        if not isinstance(domains, dict | None):
            return domains
        merged: dict[Any, Any] = dict(BUILT_IN)
        for name, changes in (domains or {}).items():
            if isinstance(changes, dict) and "threshold" in changes and changes.get("max_confident_wrong") is not None:
                raise ValueError(f"{name} has both a threshold and a max_confident_wrong. Give one")
            base = BUILT_IN.get(name, Policy()).model_dump()
            merged[name] = base | (changes or {}) if isinstance(changes, dict | None) else changes
        return merged

    @model_validator(mode="after")
    def _named_domains_exist(self) -> Self:
        named = [("default_domain", self.default_domain)]
        for name, key in self.keys.items():
            named += [(f"keys.{name}", domain) for domain in key.allowed_domains(self.default_domain)[0]]
        for place, domain in named:
            if domain not in self.domains:
                raise ValueError(f"{place}: {domain!r} is not one of {', '.join(self.domains)}")
        return self


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key win in silence, which would drop half of a policy."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# PyYAML follows YAML 1.1, in which 1e-3 is text.
_UniqueKeyLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"\d+e-\d+$"), "0123456789")


def load_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FlinchError(f"{path} is larger than {MAX_BYTES >> 20} MiB.")
        with path.open("rb") as file:
            fields = yaml.load(file, _UniqueKeyLoader)
        if not isinstance(fields, dict | None):
            raise FlinchError(f"{path} must hold settings such as `domains:`.")
        return Config.model_validate(fields or {})
    except OSError as error:
        raise FlinchError(f"{path}: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError, ValueError, KeyError) as error:
        if isinstance(error, ValidationError):
            raise FlinchError(f"{path}: {describe(error.errors())[1]}") from None
        raise FlinchError(f"{path} is not valid YAML: {_without_values(error)}") from None


def _without_values(error: Exception) -> str:
    """The errors for an alias, a tag or a tagged value quote it, and it may be a key that was pasted in."""
    if isinstance(error, yaml.composer.ComposerError | yaml.constructor.ConstructorError):
        return f"it has an alias, a tag or a second document that cannot be used\n{error.problem_mark}"
    return str(error) if isinstance(error, yaml.YAMLError | RecursionError) else "a value does not fit its type"
