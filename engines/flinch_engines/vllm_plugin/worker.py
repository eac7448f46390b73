"""The hooks in vLLM's model runner and scheduler.

vLLM is imported inside the functions, so that another version is refused by name and not with an ImportError.
"""

import logging
from functools import cache
from typing import Any

import torch
from torch import Tensor

from flinch_core.bundle.io import Bundle
from flinch_core.errors import FlinchError
from flinch_core.protocol.contract import TAP_ARG, Handshake
from flinch_engines.scoring.scorer import make_scorer
from flinch_engines.vllm_plugin.settings import require_supported_vllm
from flinch_engines.vllm_plugin.startup_checks import admit, require_supported
from flinch_engines.vllm_plugin.step import Pending, Tap

logger = logging.getLogger("vllm.flinch")  # under vLLM's logger, which has the handlers
OTHER_BACK_END = "Try --model-impl transformers."


class Extension:
    """vLLM mixes this into its worker class."""

    vllm_config: Any
    model_runner: Any

    def init_worker_extension(self) -> None:
        """vLLM calls this after the device is set up and before the weights load."""
        require_supported_vllm()
        from vllm.v1.worker.gpu.model_runner import GPUModelRunner

        self._flinch_handshake, bundle = admit(self.vllm_config)
        if not isinstance(self.model_runner, GPUModelRunner):
            found = type(self.model_runner).__module__
            raise FlinchError(f"Flinch needs vLLM's V2 model runner, not the V1 runner or another. This is {found}.")
        Hooks(self.model_runner, self._flinch_handshake, bundle)

    def flinch_handshake(self) -> str:
        return self._flinch_handshake.model_dump_json()


def make_scheduler(*, vllm_config: Any, **arguments: Any) -> Any:
    """The scheduler that vLLM would have chosen, told to pass on what it finds in the place of sampling masks."""
    require_supported_vllm()
    from vllm.v1.core.sched.async_scheduler import AsyncScheduler
    from vllm.v1.core.sched.scheduler import Scheduler

    require_supported(vllm_config)
    stock = AsyncScheduler if vllm_config.scheduler_config.async_scheduling else Scheduler
    scheduler = stock(vllm_config=vllm_config, **arguments)
    scheduler.return_sampling_mask = True
    logger.info("Flinch's rows ride on %s", stock.__name__)
    return scheduler


class Hooks:
    """Wraps methods of one runner. A step calls `execute_model`, then `sample_tokens`, which calls `sample`."""

    def __init__(self, runner: Any, handshake: Handshake, bundle: Bundle | None) -> None:
        self._runner, self._handshake, self._bundle = runner, handshake, bundle
        self._residual: Tensor | None = None
        self._logits: Tensor | None = None
        self._pending: Pending | None = None
        self._tapped = self._masked = False
        self._load_model, runner.load_model = runner.load_model, self.load_model

    def load_model(self, *args: Any, **kwargs: Any) -> None:
        """Compilation, memory profiling and graph capture all come later, so they see the extra output."""
        self._load_model(*args, **kwargs)
        runner = self._runner
        self._expose_layer()
        if not runner.is_last_pp_rank:
            return
        self._tap = self._make_tap()
        self._execute_model, runner.execute_model = runner.execute_model, self.execute_model
        self._sample_tokens, runner.sample_tokens = runner.sample_tokens, self.sample_tokens
        self._sample, runner.sample = runner.sample, self.sample
        state = runner.model_state
        self._add_request, state.add_request = state.add_request, self.add_request
        self._compute_logits, state.compute_sample_logits = state.compute_sample_logits, self.compute_logits

    def _expose_layer(self) -> None:
        """Make the layer one of the model's aux hidden states, beside any that a drafter has asked for."""
        from vllm.model_executor.models.interfaces import get_eagle_decoder, supports_eagle3

        runner, model, layer = self._runner, self._runner.model, self._handshake.layer
        decoder = get_eagle_decoder(model) if supports_eagle3(model) else None
        if decoder is None:
            raise FlinchError(f"{type(model).__name__} has no aux hidden state interface to tap. {OTHER_BACK_END}")
        if runner.pp_handler is not None and not decoder.supports_aux_hidden_states_over_pp:
            raise FlinchError(
                f"Flinch does not support --pipeline-parallel-size with {type(model).__name__}: "
                "it cannot pass aux hidden states between stages."
            )
        drafters = decoder.aux_hidden_state_layers
        self._layers = sorted({*drafters, layer})
        self._ours, self._drafters = self._layers.index(layer), [self._layers.index(each) for each in drafters]
        if layer not in drafters:
            # The Transformers back end adds a hook for each layer that the public setter names, even a second time.
            model.set_aux_hidden_state_layers((layer,))
            decoder._set_aux_hidden_state_layers(tuple(self._layers))
        runner.use_aux_hidden_state_outputs = True
        if runner.pp_handler is not None:
            runner.pp_handler.configure_aux_hidden_state_relay(model)
            if not runner.is_first_pp_rank:  # its receive buffers have no room for our layer yet
                runner.intermediate_tensors = runner.pp_handler.allocate_intermediate_tensors(
                    model, runner.model_config.dtype, runner.max_num_tokens, runner.model_config.mrope_num_dims
                )

    def _make_tap(self) -> Tap:
        runner, config = self._runner, self._runner.model_config
        device, width = runner.device, runner.decode_query_len
        weights = self._bundle.weights if self._bundle else None
        scorer = make_scorer(weights, device, config.dtype, runner.max_num_reqs * width)
        tap = Tap(scorer, runner.max_num_reqs, self._handshake.serves_residuals)
        residual = torch.ones(1, self._handshake.fingerprint.hidden_size, dtype=config.dtype, device=device)
        with torch.inference_mode():
            logits = torch.zeros(width, runner.vocab_size, dtype=config.head_dtype, device=device)
            tap.warm_up(residual, logits, {1, width})
        logger.info(
            "Flinch taps layer %d of %s and scores bundle %s with %s",
            self._handshake.layer,
            type(runner.model).__name__,
            self._handshake.bundle,
            type(scorer).__name__,
        )
        return tap

    def add_request(self, slot: int, request: Any) -> None:
        """Also called when a preempted request resumes, perhaps in another slot."""
        self._add_request(slot, request)
        arguments = request.sampling_params and request.sampling_params.extra_args
        self._tap.assign(slot, arguments.get(TAP_ARG) if arguments else None)

    def execute_model(self, *args: Any, **kwargs: Any) -> Any:
        self._residual = None
        output = self._execute_model(*args, **kwargs)
        state = self._runner.execute_model_state
        if state is None or not state.aux_hidden_states:
            return output
        aux = state.aux_hidden_states
        if len(aux) != len(self._layers) or aux[self._ours].shape[1:] != (self._handshake.fingerprint.hidden_size,):
            # A property of the model, so it shows in the profiling run at the start.
            raise FlinchError(f"This model's aux hidden states are not its residual stream. {OTHER_BACK_END}")
        self._residual = aux[self._ours]
        if self._runner.speculator is not None:  # a drafter joins all the states that it is given
            theirs = [aux[position] for position in self._drafters]
            self._runner.execute_model_state = state._replace(aux_hidden_states=theirs or None)
        return output

    def sample_tokens(self, *args: Any, **kwargs: Any) -> Any:
        output = self._sample_tokens(*args, **kwargs)
        pending, self._pending = self._pending, None
        return output if pending is None else _tapped_output()(output, pending)

    def sample(self, hidden_states: Tensor, batch: Any, grammar: Any) -> Any:
        modes = self._tap.modes(batch.idx_mapping_np)
        self._tapped = modes is not None
        # The sampler works on a copy of the logits, but these two masks are written into them.
        self._masked = grammar is not None or self._runner.masked_token_ids is not None
        result = self._sample(hidden_states, batch, grammar)
        residual, logits = self._residual, self._logits
        self._residual, self._logits, self._tapped = None, None, False
        if modes is not None and residual is not None and logits is not None:
            try:
                # Queued ahead of vLLM's own output copy, so the event that vLLM waits for covers ours too.
                self._pending = self._tap.measure(
                    modes,
                    residual,
                    batch.logits_indices,
                    logits,
                    result[0].sampled_token_ids,
                    batch.cu_num_logits,
                    batch.cu_num_logits_np,
                )
            except Exception:
                _report_fault()
        return result

    def compute_logits(self, hidden_states: Tensor) -> Tensor:
        logits: Tensor = self._compute_logits(hidden_states)
        if self._tapped:
            try:
                self._logits = logits.clone() if self._masked else logits
            except torch.OutOfMemoryError:
                _report_fault()
        return logits


def _report_fault() -> None:
    # The step goes on without rows, and the API server fails each request that finds a token with none.
    logger.exception("Flinch's tap failed, and so will the tapped requests of this step")


@cache
def _tapped_output() -> type:
    from vllm.v1.outputs import AsyncModelRunnerOutput

    class TappedOutput(AsyncModelRunnerOutput):  # type: ignore[misc]
        def __init__(self, stock: Any, pending: Pending) -> None:
            self._stock, self._pending = stock, pending

        def get_output(self) -> Any:
            output = self._stock.get_output()  # waits for the device
            try:
                output.sampling_masks = self._pending.collect()
            except Exception:
                _report_fault()
            return output

        def get_kv_connector_output(self) -> Any:
            return self._stock.get_kv_connector_output()

    return TappedOutput
