"""The tap in vLLM's workers and scheduler."""

import logging
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from flinch_core.bundle.io import Bundle
from flinch_core.protocol.contract import TAP_ARG, Handshake
from flinch_engines.scoring.scorer import make_scorer
from flinch_engines.vllm_plugin import adapter, residual, settings
from flinch_engines.vllm_plugin.sampling_mask_transport import StepRows
from flinch_engines.vllm_plugin.startup_checks import admit, require_supported
from flinch_engines.vllm_plugin.step import Pending, Tap

logger = logging.getLogger("vllm.flinch")  # under vLLM's logger, which has the handlers
RELAYED = "flinch_residual"  # its name among the tensors that pass between the stages of a pipeline


class Extension:
    """vLLM mixes this into its worker class."""

    vllm_config: Any
    model_runner: Any

    def init_worker_extension(self) -> None:
        """vLLM calls this after the device is set up and before the weights load."""
        settings.require_supported_vllm()
        runner = adapter.Runner(self.model_runner)
        self._flinch_handshake, bundle = admit(self.vllm_config)
        self.vllm_config.additional_config[settings.NAME]["graph"] = residual.GRAPH_VERSION
        Hooks(runner, self._flinch_handshake, bundle)

    def flinch_handshake(self) -> str:
        return self._flinch_handshake.model_dump_json()


def make_scheduler(*, vllm_config: Any, **arguments: Any) -> Any:
    settings.require_supported_vllm()
    require_supported(vllm_config)
    scheduler = adapter.scheduler_with_masks(vllm_config, **arguments)
    logger.info("Flinch's rows ride on %s", type(scheduler).__name__)
    return scheduler


class Hooks:
    """What one worker does as it loads its model, and in each step."""

    def __init__(self, runner: adapter.Runner, handshake: Handshake, bundle: Bundle | None) -> None:
        self._runner, self._handshake, self._bundle = runner, handshake, bundle
        self._modes: Any = None  # of this step's requests, if any is tapped
        self._logits: Tensor | None = None
        self._pending: Pending | None = None
        self._masked = False
        runner.on_load(self._layers, self._install)

    def _layers(self, model: nn.Module) -> nn.ModuleList:
        """It refuses a model that cannot be tapped."""
        layers = residual.decoder_layers(model, self._handshake.fingerprint.layers)
        if not adapter.is_on_another_stage(layers[self._handshake.layer]):
            residual.stream_arguments(layers[self._handshake.layer])
        return layers

    def _install(self) -> None:
        runner, sizes, layer = self._runner, self._runner.sizes, self._handshake.layer
        layers = self._layers(runner.model)
        here = [index for index, each in enumerate(layers) if not adapter.is_on_another_stage(each)]
        if layer > here[-1]:
            return
        # One row too many, or the compiler could take the first run's slice for the whole buffer.
        shape = sizes.tokens + 1, self._handshake.fingerprint.hidden_size
        self._residual = torch.zeros(shape, dtype=sizes.dtype, device=sizes.device)
        if layer in here:
            residual.attach(layers[layer], self._residual, *adapter.tensor_parallel_sum())
            runner.before_step(self._forget)
        else:
            runner.receive_from_last_stage(RELAYED, self._residual)
        if not runner.samples:
            runner.send_to_next_stage(RELAYED, self._residual)
            return
        self._tap = self._make_tap(sizes)
        runner.on_request(lambda slot, arguments: self._tap.assign(slot, arguments.get(TAP_ARG)))
        runner.on_sample(self._choose, self._keep_logits, self._measure)
        runner.on_output(self._take_pending)

    def _make_tap(self, sizes: adapter.Sizes) -> Tap:
        weights = self._bundle.weights if self._bundle else None
        scorer = make_scorer(weights, sizes.device, sizes.dtype, sizes.requests * sizes.drafted)
        tap = Tap(scorer, sizes.requests, self._handshake.serves_residuals)
        with torch.inference_mode():
            logits = torch.zeros(sizes.drafted, sizes.vocabulary, dtype=sizes.logits_dtype, device=sizes.device)
            tap.warm_up(torch.ones_like(self._residual[:1]), logits, {1, sizes.drafted})
        logger.info(
            "Flinch taps layer %d of %s and scores bundle %s with %s",
            self._handshake.layer,
            type(self._runner.model).__name__,
            self._handshake.bundle,
            type(scorer).__name__,
        )
        return tap

    def _forget(self, tokens: int) -> None:
        """A step that goes round the layer, as a fused kernel might, then gives no signal and not an earlier one."""
        self._residual[:tokens].fill_(torch.nan)

    def _choose(self, slots: np.ndarray[Any, Any], masked: bool) -> None:
        self._modes, self._masked = self._tap.modes(slots), masked

    def _keep_logits(self, logits: Tensor) -> None:
        if self._modes is not None:
            try:
                self._logits = logits.clone() if self._masked else logits
            except torch.OutOfMemoryError:
                _report_fault()

    def _measure(self, sampled: adapter.Sampled) -> None:
        modes, logits, self._modes, self._logits = self._modes, self._logits, None, None
        if modes is not None and logits is not None:
            index, tokens, starts, starts_on_host = sampled
            try:
                self._pending = self._tap.measure(modes, self._residual, index, logits, tokens, starts, starts_on_host)
            except Exception:
                _report_fault()

    def _take_pending(self) -> partial[StepRows | None] | None:
        pending, self._pending = self._pending, None
        return None if pending is None else partial(_collect, pending)


def _collect(pending: Pending) -> StepRows | None:
    try:
        return pending.collect()
    except Exception:
        _report_fault()
        return None


def _report_fault() -> None:
    # The step goes on without rows, and the API server fails each request that finds a token with none.
    logger.exception("Flinch's tap failed, and so will the tapped requests of this step")
