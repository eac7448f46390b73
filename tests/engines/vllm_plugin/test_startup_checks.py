"""What stops the start. test_vllm_names.py checks that the fields of this stand-in configuration are vLLM's."""

import sys
from types import SimpleNamespace

import pytest
from fastapi import FastAPI

from flinch_core.errors import FlinchError
from flinch_engines.vllm_plugin import adapter, settings
from flinch_engines.vllm_plugin.endpoint import Plugin
from flinch_engines.vllm_plugin.startup_checks import SWITCHES, admit, agreed_handshake
from flinch_engines.vllm_plugin.worker import Extension, make_scheduler
from testing.bundles import SHAPE, random_bundle

HF_CONFIG = {"model_type": "llama", "hidden_size": 8, "num_hidden_layers": 6, "vocab_size": 100}
SUPPORTED = {field: False for field, _, _ in SWITCHES} | {
    "additional_config": {"flinch": {"layer": 4}},
    "kv_transfer_config": None,
    "speculative_config": None,
    "model_config.model": "org/model",
    "model_config.hf_config": HF_CONFIG,
    "model_config.runner_type": "generate",
    "model_config.enable_trace_replay": True,
    "parallel_config.prefill_context_parallel_size": 1,
    "parallel_config.worker_extension_cls": settings.EXTENSION,
    "scheduler_config.scheduler_cls": settings.SCHEDULER,
}


def make_config(changes=None):
    config = SimpleNamespace()
    for path, value in (SUPPORTED | (changes or {})).items():
        section, _, name = path.rpartition(".")
        setattr(vars(config).setdefault(section, SimpleNamespace()) if section else config, name, value)
    return config


@pytest.fixture(autouse=True)
def bundle(monkeypatch, tmp_path):
    monkeypatch.setattr(adapter, "config_file", lambda model_config: model_config.hf_config)
    monkeypatch.setenv("VLLM_PLUGINS", "other,flinch")
    monkeypatch.setenv("FLINCH_PROBE", str(tmp_path / "probe"))
    monkeypatch.delenv("FLINCH_ALLOW_RESIDUALS", raising=False)
    return random_bundle(tmp_path / "probe")


@pytest.mark.parametrize("offloading", [None, SimpleNamespace(kv_role="kv_both")])
def test_a_supported_engine_is_admitted(bundle, offloading):
    handshake, loaded = admit(make_config({"kv_transfer_config": offloading}))
    assert (handshake.fingerprint, handshake.layer, handshake.serves_residuals) == (SHAPE, 4, False)
    assert handshake.bundle == loaded.hash == bundle.hash


@pytest.mark.parametrize(
    ("field", "value", "named"),
    [
        ("model_config.return_sampling_mask", True, "--return-sampling-mask"),
        ("model_config.is_diffusion", True, "diffusion"),
        ("model_config.runner_type", "pooling", "--runner pooling"),
        ("scheduler_config.scheduler_cls", "vllm.v1.core.sched.prefix_lm_scheduler.PrefixLMScheduler", "prefix-LM"),
        ("parallel_config.enable_batch_sharded_sampling", True, "--enable-batch-sharded-sampling"),
        ("parallel_config.prefill_context_parallel_size", 2, "--prefill-context-parallel-size"),
        ("parallel_config.enable_elastic_ep", True, "--enable-elastic-ep"),
        ("parallel_config.enable_hc_sp", True, "sequence parallelism"),
        ("parallel_config.use_sequence_parallel_moe", True, "sequence parallelism"),
        ("kernel_config.monokernel", True, "--monokernel"),
        ("cache_config.kv_sharing_fast_prefill", True, "--kv-sharing-fast-prefill"),
        ("kv_transfer_config", SimpleNamespace(kv_role="kv_consumer"), "disaggregated prefill"),
        ("speculative_config", SimpleNamespace(enable_adaptive_verification=True), "enable_adaptive_verification"),
        ("parallel_config.worker_extension_cls", "", "needs --worker-extension-cls"),
        ("scheduler_config.scheduler_cls", None, "needs --scheduler-cls"),
        ("model_config.enable_trace_replay", False, "needs --enable-trace-replay"),
        ("additional_config", {}, "needs --additional-config"),
        ("additional_config", {"flinch": {"layer": "4"}}, "needs --additional-config"),
        ("additional_config", {"flinch": {"layer": 3}}, "reads layer 4, but --additional-config names layer 3"),
        ("model_config.hf_config", HF_CONFIG | {"hidden_size": 9}, "probe train"),
        ("model_config.hf_config", {"model_type": "odd"}, "no 'hidden_size'"),
        ("model_config.hf_config", HF_CONFIG | {"hc_mult": 4}, "4 residual streams"),
        ("parallel_config.use_ubatching", True, "--enable-dbo"),
    ],
)
def test_an_option_is_refused_by_name(field, value, named):
    with pytest.raises(FlinchError, match=named):
        admit(make_config({field: value}))


@pytest.mark.parametrize(
    ("variable", "value", "named"),
    [
        ("VLLM_USE_RUST_FRONTEND", "1", "Rust frontend"),
        ("VLLM_PLUGINS", "other", "flinch in VLLM_PLUGINS"),
        ("FLINCH_ALLOW_RESIDUALS", "no", "must be 0 or 1"),
        ("FLINCH_PROBE", "nowhere", "not a usable bundle"),
    ],
)
def test_a_variable_is_refused_by_name(monkeypatch, variable, value, named):
    monkeypatch.setenv(variable, value)
    with pytest.raises(FlinchError, match=named):
        admit(make_config())


@pytest.mark.parametrize("layer", [0, 6])
def test_with_no_bundle_the_layer_must_still_be_inside_the_model(monkeypatch, layer):
    monkeypatch.setenv("FLINCH_PROBE", "")
    with pytest.raises(FlinchError, match="choose from 1 to 5"):
        admit(make_config({"additional_config": {"flinch": {"layer": layer}}}))


@pytest.mark.parametrize("installed", ["0.35.9", "0.37.0", "0.360.0"])
@pytest.mark.parametrize(
    "enter",
    [
        Extension().init_worker_extension,
        lambda: make_scheduler(vllm_config=None),
        lambda: Plugin().attach_router(FastAPI()),
    ],
    ids=["worker", "scheduler", "endpoint"],
)
def test_each_piece_refuses_another_vllm(monkeypatch, enter, installed):
    monkeypatch.setattr(settings, "version", lambda name: installed)
    with pytest.raises(FlinchError, match=rf"needs vLLM 0\.36\.\*, and this is vLLM {installed}"):
        enter()


def test_another_model_runner_is_refused(monkeypatch):
    monkeypatch.setattr(settings, "version", lambda name: "0.36.1")
    monkeypatch.setitem(
        sys.modules, "vllm.v1.worker.gpu.model_runner", SimpleNamespace(GPUModelRunner=type("V2", (), {}))
    )
    worker = Extension()
    worker.vllm_config, worker.model_runner = make_config(), object()
    with pytest.raises(FlinchError, match="not the V1 runner"):
        worker.init_worker_extension()


def test_workers_must_have_loaded_one_bundle(monkeypatch, tmp_path, bundle):
    def report(folder):
        with monkeypatch.context() as patch:
            patch.setenv("FLINCH_PROBE", str(folder))
            return admit(make_config())[0].model_dump_json()

    other = random_bundle(tmp_path / "other", seed=1)
    assert agreed_handshake([report(other.folder)] * 2).bundle == other.hash
    with pytest.raises(FlinchError, match="workers disagree"):
        agreed_handshake([report(bundle.folder), report(other.folder)])
    with pytest.raises(FlinchError, match="FLINCH_PROBE did not reach the workers"):
        agreed_handshake([report("")])
