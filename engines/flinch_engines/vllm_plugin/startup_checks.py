"""What stops the start: a missing piece of the tap, an option that would make its rows wrong, or the wrong bundle."""

import os
from operator import attrgetter
from typing import Any

from flinch_core.bundle.io import Bundle
from flinch_core.errors import FlinchError
from flinch_core.protocol.contract import Handshake
from flinch_engines import model_shape
from flinch_engines.vllm_plugin import adapter, settings

UNPROVEN = "its rows have not been checked against transformers"

# Each entry: a field of vLLM's configuration, the option that turns it on, and why the tap cannot work with it.
SWITCHES = [
    ("model_config.return_sampling_mask", "--return-sampling-mask", "the rows travel in the sampling mask's place"),
    ("model_config.is_diffusion", "a diffusion model", "it does not predict one token from each state"),
    ("parallel_config.enable_batch_sharded_sampling", "--enable-batch-sharded-sampling", "no rank has every logit"),
    ("parallel_config.enable_elastic_ep", "--enable-elastic-ep", "a worker that joins later may load another bundle"),
    ("parallel_config.enable_hc_sp", "sequence parallelism (--enable-hc-sp)", UNPROVEN),
    (
        "parallel_config.use_sequence_parallel_moe",
        "sequence parallelism (--enable-expert-parallel with both tensor and data parallelism)",
        UNPROVEN,
    ),
    ("parallel_config.use_ubatching", "--enable-dbo or --ubatch-size", "the parts of a batch would share one buffer"),
    ("kernel_config.monokernel", "--monokernel", UNPROVEN),
    ("cache_config.kv_sharing_fast_prefill", "--kv-sharing-fast-prefill", UNPROVEN),
]


def require_supported(config: Any) -> None:
    """`config` is a VllmConfig. Every fault is named at once, since each start takes a while."""
    faults = [f"Flinch does not support {option}: {reason}." for option, reason in _unsupported(config)]
    if missing := _missing(config):
        faults.append(f"Flinch needs {' and '.join(missing)}. {settings.COMMAND_HINT}")
    if faults:
        raise FlinchError("\n".join(faults))


def _unsupported(config: Any) -> list[tuple[str, str]]:
    found = [(option, reason) for field, option, reason in SWITCHES if attrgetter(field)(config)]
    if config.model_config.runner_type != "generate":
        found.append((f"--runner {config.model_config.runner_type}", "it samples no tokens"))
    if "PrefixLM" in str(config.scheduler_config.scheduler_cls):
        found.append(("a prefix-LM model", "it needs a scheduler of its own"))
    if config.parallel_config.prefill_context_parallel_size > 1:
        found.append(("--prefill-context-parallel-size", "each rank has only part of the residual stream"))
    if config.speculative_config and config.speculative_config.enable_adaptive_verification:
        found.append(("enable_adaptive_verification", "only the device knows which rows belong to which request"))
    if config.kv_transfer_config and config.kv_transfer_config.kv_role in ("kv_producer", "kv_consumer"):
        found.append(("disaggregated prefill (--kv-transfer-config)", UNPROVEN))
    if os.environ.get("VLLM_USE_RUST_FRONTEND") == "1":
        found.append(("the Rust frontend (VLLM_USE_RUST_FRONTEND=1)", "it loads no endpoint plugins"))
    return found


def _missing(config: Any) -> list[str]:
    present = {
        f"--worker-extension-cls {settings.EXTENSION}": (
            config.parallel_config.worker_extension_cls == settings.EXTENSION
        ),
        f"--scheduler-cls {settings.SCHEDULER}": config.scheduler_config.scheduler_cls == settings.SCHEDULER,
        "--enable-trace-replay": config.model_config.enable_trace_replay,
        f"{settings.NAME} in VLLM_PLUGINS": settings.NAME in os.environ.get("VLLM_PLUGINS", "").split(","),
    }
    return [piece for piece, there in present.items() if not there]


def admit(config: Any) -> tuple[Handshake, Bundle | None]:
    """Check all that can be known before the weights load, and say what this worker will serve."""
    require_supported(config)
    model, layer = config.model_config.model, settings.tapped_layer(config.additional_config)
    fingerprint = model_shape.fingerprint(model, adapter.config_file(config.model_config))
    folder = settings.probe_folder()
    bundle = Bundle.load(folder) if folder else None
    if bundle:
        bundle.require_model(model, fingerprint)
        if bundle.manifest.layer != layer:
            raise FlinchError(
                f"The bundle in {bundle.folder} reads layer {bundle.manifest.layer}, "
                f"but --additional-config names layer {layer}. {settings.COMMAND_HINT}"
            )
    if not 0 < layer < fingerprint.layers:
        raise FlinchError(f"Layer {layer} is not inside {model}: choose from 1 to {fingerprint.layers - 1}.")
    handshake = Handshake(
        engine="vllm",
        model=model,
        fingerprint=fingerprint,
        layer=layer,
        serves_residuals=settings.allows_residuals(),
        bundle=bundle.hash if bundle else None,
        manifest=bundle.manifest if bundle else None,
        takes_date=True,
    )
    return handshake, bundle


def agreed_handshake(reports: list[str]) -> Handshake:
    """What every worker says that it loaded. The API server never reads the bundle, so it cannot name another."""
    handshakes = [Handshake.model_validate_json(report) for report in set(reports)]
    if len(handshakes) > 1:
        served = sorted(f"bundle {each.bundle} with serves_residuals={each.serves_residuals}" for each in handshakes)
        raise FlinchError(f"The workers disagree about what they serve: {'; '.join(served)}.")
    if settings.probe_folder() and handshakes[0].bundle is None:
        raise FlinchError(
            f"{settings.PROBE_VARIABLE} did not reach the workers. Set it on every node; "
            "with Ray, name it in VLLM_RAY_EXTRA_ENV_VARS_TO_COPY."
        )
    return handshakes[0]
