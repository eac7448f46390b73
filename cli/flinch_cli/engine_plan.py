"""From a model's name to an engine that is ready to start: its back end, its bundle and its files."""

import argparse
import logging
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

from flinch_core.bundle.io import Bundle
from flinch_core.errors import FlinchError
from flinch_engines.embedded import launch as embedded
from flinch_engines.process import model_files, preflight, reasoning_parser
from flinch_engines.process.local_engine import LocalEngine
from flinch_engines.reasoning_formats import FORMATS
from flinch_engines.spec import Command, EngineSpec
from flinch_engines.vllm_plugin import launch as vllm
from flinch_probes.catalog import find_bundle

_PARSER = "--reasoning-parser"
_OWN_DOWNLOAD = ("--revision", "--download-dir", "--load-format")  # with these, vLLM wants other files than ours

log = logging.getLogger("flinch")


class EnginePlan(NamedTuple):
    backend: str
    spec: EngineSpec

    @property
    def command(self) -> Callable[[EngineSpec], Command]:
        return vllm.command if self.backend == "vllm" else embedded.command

    def fetch(self) -> None:
        self.command(self.spec)  # a wrong flag is named before the download
        if self.backend == "vllm" and not find_spec("vllm"):
            raise FlinchError("vLLM is not installed. It runs on Linux, and comes with Flinch's `vllm` extra.")
        if not any(flag.replace("_", "-").startswith(_OWN_DOWNLOAD) for flag in self.spec.flags):
            model_files.fetch(self.spec.model, on_gpu=preflight.has_gpu())

    def prepare(self) -> LocalEngine:
        self.fetch()
        log.info("Loading %s on the %s engine.", self.spec.model, self.backend)
        api_key = vllm.api_key if self.backend == "vllm" else embedded.api_key
        return LocalEngine(self.spec, self.command, api_key(self.spec.flags))


def for_serving(options: argparse.Namespace) -> EnginePlan:
    bundle = Bundle.load(options.probe or find_bundle(options.model))
    bundle.require_model(options.model, model_files.fingerprint(options.model))
    backend = _backend(options.backend)
    flags = (*options.flags, *parser_flags(options.model, backend, options.flags))
    return EnginePlan(backend, EngineSpec(options.model, bundle.manifest.layer, bundle.folder.absolute(), flags=flags))


def parser_flags(model: str, backend: str, flags: tuple[str, ...]) -> tuple[str, ...]:
    """Those that take the model's reasoning out of its content, unless the user has chosen a parser or a template."""
    if any(vllm.option(flags, name) is not None for name in (_PARSER, "--chat-template")):
        return ()
    parser, is_certain = reasoning_parser.for_model(model)
    if not is_certain:
        log.warning(
            "%s may reason, and Flinch cannot tell which parser fits. Any reasoning stays in `content`, and makes the "
            "reply `unverified`. If it reasons in every reply, add: -- %s %s",
            *(model, _PARSER, parser or "NAME (such as qwen3 or deepseek_r1)"),
        )
    elif parser and backend == "embedded" and parser not in FORMATS:
        log.warning("%s needs the reasoning parser %s, which only vLLM has. Add: --backend vllm", model, parser)
    elif parser:
        log.info("%s reasons, so it gets %s %s.", model, _PARSER, parser)
        return _PARSER, parser
    return ()


def for_training(model: str, layer: int | None, backend: str, flags: tuple[str, ...]) -> EnginePlan:
    shape = model_files.fingerprint(model)
    layer = shape.default_layer if layer is None else layer
    if not 0 < layer < shape.layers:
        raise FlinchError(f"--layer must be from 1 to {shape.layers - 1} for {model}.")
    return EnginePlan(_backend(backend), EngineSpec(model, layer, None, True, flags))


def _backend(choice: str) -> str:
    if preflight.has_rocm_gpu():
        log.warning("Flinch has not been tested on ROCm. It scores with torch there, in place of its Triton kernels.")
    if choice != "auto":
        return choice
    if not preflight.has_gpu():
        return "embedded"
    if find_spec("vllm"):
        return "vllm"
    log.warning("There is a GPU but no vLLM, so the slower embedded engine runs. Install Flinch's `vllm` extra.")
    return "embedded"
