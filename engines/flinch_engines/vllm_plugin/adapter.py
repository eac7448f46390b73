"""The only module that imports vLLM or reaches into its workers, servers and parsers.

The rest of the plugin sees only vLLM's data: its configuration, requests, outputs and replies.
tests/engines/vllm_plugin/test_vllm_names.py names each thing that is relied on.

vLLM is imported inside the functions, so that another version is refused by name and not with an ImportError.
"""

import uuid
from collections.abc import AsyncGenerator, Callable, Sequence
from contextvars import copy_context
from functools import cache, partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from flinch_core.errors import ApiError, FlinchError
from flinch_core.protocol.contract import ModelFacts
from flinch_core.types import Json, Row
from flinch_engines import template_clock

if TYPE_CHECKING:
    import numpy as np
    import torch
    from torch import Tensor, nn

Stream = AsyncGenerator[Any, None]
StopCondition = Callable[[list[Row]], bool]  # it is given the rows that have come since its last call
Hook = Callable[..., Any]  # its first argument is the function that it replaces


def _wrap(owner: Any, name: str, hook: Hook) -> None:
    setattr(owner, name, partial(hook, getattr(owner, name)))


# The model's files


def config_file(model_config: Any) -> Json:
    """The model's config.json as it was published, from wherever vLLM got the model. vLLM rewrites its own copy."""
    from vllm.transformers_utils.repo_utils import get_hf_file_to_dict

    published = get_hf_file_to_dict(
        "config.json", model_config.hf_config_path or model_config.model, model_config.revision
    )
    return dict(published or model_config.hf_config.to_dict())


# The scheduler


def scheduler_with_masks(config: Any, **arguments: Any) -> Any:
    """The scheduler that vLLM would have chosen, told to pass on what it finds in the place of sampling masks."""
    from vllm.v1.core.sched.async_scheduler import AsyncScheduler
    from vllm.v1.core.sched.scheduler import Scheduler

    stock = AsyncScheduler if config.scheduler_config.async_scheduling else Scheduler
    scheduler = stock(vllm_config=config, **arguments)
    scheduler.return_sampling_mask = True
    return scheduler


# The worker


class Sizes(NamedTuple):
    requests: int
    tokens: int  # in one step
    drafted: int  # the rows of one request in one step
    vocabulary: int
    device: "torch.device"
    dtype: "torch.dtype"
    logits_dtype: "torch.dtype"


class Sampled(NamedTuple):
    """One step's rows: the position of each, the tokens, and where each request's rows start."""

    positions: "Tensor"
    tokens: "Tensor"
    starts: "Tensor"
    starts_on_host: "np.ndarray[Any, Any]"


class Runner:
    """A worker's model runner. A step runs the model, and then samples."""

    def __init__(self, runner: Any) -> None:
        from vllm.v1.worker.gpu.model_runner import GPUModelRunner

        if not isinstance(runner, GPUModelRunner):
            found = type(runner).__module__
            raise FlinchError(f"Flinch needs vLLM's V2 model runner, not the V1 runner or another. This is {found}.")
        self._runner = runner

    @property
    def model(self) -> "nn.Module":
        model: nn.Module = self._runner.model
        return model

    @property
    def samples(self) -> bool:
        """Only the last stage of a pipeline does."""
        return bool(self._runner.is_last_pp_rank)

    @property
    def sizes(self) -> Sizes:
        runner, config = self._runner, self._runner.model_config
        counts = runner.max_num_reqs, runner.max_num_tokens, runner.decode_query_len, runner.vocab_size
        return Sizes(*counts, runner.device, config.dtype, config.head_dtype)

    def on_load(self, built: Callable[["nn.Module"], object], loaded: Callable[[], None]) -> None:
        """`built` gets the model before its weights. Compilation, profiling and graph capture follow `loaded`."""
        from vllm.model_executor.model_loader import base_loader

        initialize = base_loader.initialize_model

        def build(*args: Any, **kwargs: Any) -> Any:
            base_loader.initialize_model = initialize  # the next may be a drafter
            built(model := initialize(*args, **kwargs))
            return model

        def load(stock: Any, *args: Any, **kwargs: Any) -> None:
            base_loader.initialize_model = build
            try:
                stock(*args, **kwargs)
            finally:
                base_loader.initialize_model = initialize
            loaded()

        _wrap(self._runner, "load_model", load)

    def before_step(self, call: Callable[[int], None]) -> None:
        """It gets the step's number of tokens."""

        def execute(stock: Any, scheduled: Any, *args: Any, **kwargs: Any) -> Any:
            call(scheduled.total_num_scheduled_tokens)
            return stock(scheduled, *args, **kwargs)

        _wrap(self._runner, "execute_model", execute)

    def send_to_next_stage(self, name: str, buffer: "Tensor") -> None:
        """With each step's own tensors, which vLLM cuts to the step's tokens."""

        def send(stock: Any, *args: Any) -> Any:
            outputs = stock(*args)
            return type(outputs)(outputs.tensors | {name: buffer})

        _wrap(self._runner.pp_handler, "send_positions", send)

    def receive_from_last_stage(self, name: str, buffer: "Tensor") -> None:
        def receive(stock: Any, *args: Any) -> Any:
            inputs = stock(*args)
            buffer[: len(inputs[name])].copy_(inputs[name])
            return inputs

        self._runner.intermediate_tensors[name] = buffer.new_zeros(self.sizes.tokens, buffer.shape[1])
        _wrap(self._runner.pp_handler, "prepare_intermediate_tensors", receive)

    def on_request(self, call: Callable[[int, Json], None]) -> None:
        """It gets the request's slot and its `vllm_xargs`, and again when it resumes, perhaps in another slot."""

        def add(stock: Any, slot: int, request: Any) -> None:
            stock(slot, request)
            call(slot, (request.sampling_params and request.sampling_params.extra_args) or {})

        _wrap(self._runner.model_state, "add_request", add)

    def on_sample(
        self,
        before: Callable[["np.ndarray[Any, Any]", bool], None],
        logits: Callable[["Tensor"], None],
        after: Callable[[Sampled], None],
    ) -> None:
        """`before` gets the slots, and whether the logits will be overwritten. What `after` queues on the device
        comes ahead of vLLM's own output copy, so the event that vLLM waits for covers it."""

        def sample(stock: Any, hidden_states: "Tensor", batch: Any, grammar: Any) -> Any:
            # The sampler works on a copy of the logits, but these two masks are written into them.
            before(batch.idx_mapping_np, grammar is not None or self._runner.masked_token_ids is not None)
            result = stock(hidden_states, batch, grammar)
            tokens = result[0].sampled_token_ids
            after(Sampled(batch.logits_indices, tokens, batch.cu_num_logits, batch.cu_num_logits_np))
            return result

        def compute_logits(stock: Any, hidden_states: "Tensor") -> Any:
            logits(result := stock(hidden_states))
            return result

        _wrap(self._runner, "sample", sample)
        _wrap(self._runner.model_state, "compute_sample_logits", compute_logits)

    def on_output(self, take: Callable[[], Callable[[], Any] | None]) -> None:
        """`take` may give a function. That runs once the device is done, and its result replaces the sampling masks."""

        def sample_tokens(stock: Any, *args: Any, **kwargs: Any) -> Any:
            output = stock(*args, **kwargs)
            return _output_with_masks()(output, collect) if (collect := take()) else output

        _wrap(self._runner, "sample_tokens", sample_tokens)


@cache
def _output_with_masks() -> type:
    from vllm.v1.outputs import AsyncModelRunnerOutput

    class Output(AsyncModelRunnerOutput):  # type: ignore[misc]
        def __init__(self, stock: Any, collect: Callable[[], Any]) -> None:
            self._stock, self._collect = stock, collect

        def get_output(self) -> Any:
            output = self._stock.get_output()  # waits for the device
            output.sampling_masks = self._collect()
            return output

        def get_kv_connector_output(self) -> Any:
            return self._stock.get_kv_connector_output()

    return Output


def is_on_another_stage(layer: "nn.Module") -> bool:
    from vllm.model_executor.models.utils import PPMissingLayer

    return isinstance(layer, PPMissingLayer)


def has_cache(layer: "nn.Module") -> bool:
    """Of keys and values, or of a recurrent state. A decoder's layers have one, and an image encoder's have not."""
    from vllm.model_executor.layers.attention_layer_base import AttentionLayerBase

    return any(isinstance(part, AttentionLayerBase) for part in layer.modules())


def tensor_parallel_sum() -> tuple[int, Callable[["Tensor"], "Tensor"]]:
    """The number of ranks, and a function that adds up their tensors. It can be compiled, and may work in place."""
    from vllm.distributed import get_tensor_model_parallel_world_size, tensor_model_parallel_all_reduce

    return get_tensor_model_parallel_world_size(), tensor_model_parallel_all_reduce


# The API server


def cancellable(handler: Callable[..., Any]) -> Any:
    """It stops when its client leaves. Its second argument must be the HTTP request."""
    from vllm.entrypoints.serve.utils.api_utils import with_cancellation

    return with_cancellation(handler)


def generation_error(message: str) -> Exception:
    """vLLM answers this with a 500, or with an error event in a stream."""
    from vllm.exceptions import GenerationError

    error: Exception = GenerationError(message)
    return error


class _StoppingDetokenizer:
    def __init__(self, state: Any, is_reached: StopCondition, stop_reason: str) -> None:
        # vLLM adds each step's rows to that list after it has called `update`.
        self._detokenizer, self._masks, self._read = state.detokenizer, state.sampling_mask_chunks, 0
        self._is_reached, self._stop_reason = is_reached, stop_reason

    def __getattr__(self, name: str) -> Any:
        return getattr(self._detokenizer, name)

    def update(self, new_token_ids: list[int], stop_terminated: bool) -> str | None:
        stop_string: str | None = self._detokenizer.update(new_token_ids, stop_terminated)
        rows = [row for mask in self._masks[self._read :] for row in mask.to_nested_list()]
        self._read = len(self._masks)
        return stop_string or (self._stop_reason if self._is_reached(rows) else None)


class Frontend:
    """An API server's client of its engines, and its two servers of text."""

    def __init__(self, engine: Any, state: Any) -> None:
        if engine is None or getattr(state, "openai_serving_chat", None) is None:
            raise FlinchError("Flinch needs a server that generates chat completions.")
        self._engine, self._models, self.config = engine, state.openai_serving_chat.models, engine.vllm_config
        self.chat = ChatServer(state.openai_serving_chat, self.config.structured_outputs_config.reasoning_parser)
        self.completions = CompletionServer(state.openai_serving_completion)
        self.model_name: str = self._models.model_name()

    @property
    def facts(self) -> ModelFacts:
        from vllm import __version__

        root = self._models.base_model_paths[0].model_path
        return ModelFacts(root=root, max_model_len=self.chat.context, vllm_version=__version__)

    async def ask_workers(self, method: str) -> list[Any]:
        # `collective_rpc` itself would answer for only the first of several data-parallel engines.
        engines = await self._engine.engine_core.call_utility_all_async("collective_rpc", method)
        return [answer for workers in engines for answer in workers]

    def stop_whole_replies(self, condition_for: Callable[[Json], StopCondition | None], stop_reason: str) -> None:
        """`condition_for` gets the `vllm_xargs` of each choice that is not streamed.

        vLLM shows such a reply to its server only once it is finished. But at each step it asks the choice's
        detokenizer for a stop string, and then aborts the request itself, so the condition poses as one.
        """
        processor = self._engine.output_processor

        def add(stock: Any, request: Any, *args: Any, **kwargs: Any) -> None:
            stock(request, *args, **kwargs)
            if arguments := getattr(request.sampling_params, "extra_args", None):
                state = processor.request_states[request.request_id]
                if state.output_kind.name == "FINAL_ONLY" and (condition := condition_for(arguments)):
                    state.detokenizer = _StoppingDetokenizer(state, condition, stop_reason)

        _wrap(processor, "add_request", add)

    def on_step(self, call: Callable[[], None]) -> None:
        """vLLM hands its output processor the scheduler's statistics, or None, with each step's outputs."""

        def update(stock: Any, scheduler_stats: Any) -> None:
            call()
            stock(scheduler_stats)

        _wrap(self._engine.output_processor, "update_scheduler_stats", update)


class Server:
    """What the servers of chat and of completions share."""

    _has_default_adapters = False

    def __init__(self, server: Any) -> None:
        self._server, self.tokenizer = server, server.renderer.tokenizer

    async def check_model(self, request: Any) -> Any:
        """vLLM's own error for an unknown model, or None. It may load the adapter that the request names."""
        return await self._server._check_model(request)

    def lora_name(self, request: Any) -> str | None:
        adapter = self._server._maybe_get_adapters(request, supports_default_mm_loras=self._has_default_adapters)
        return adapter.lora_name if adapter else None

    def detokenizer(self, request: Any, prompt: list[int]) -> Callable[[int], str]:
        """The text of each next token, as vLLM's own makes it. The outputs have only the text of all their tokens."""
        from vllm.sampling_params import SamplingParams
        from vllm.v1.engine.detokenizer import IncrementalDetokenizer

        if (skip := request.skip_special_tokens) is None:
            skip = self._server.default_sampling_params.get("skip_special_tokens", True)
        spaces = request.spaces_between_special_tokens
        params = SamplingParams(skip_special_tokens=skip, spaces_between_special_tokens=spaces)
        asked = SimpleNamespace(request_id="", sampling_params=params, prompt_token_ids=prompt, prompt_embeds=None)
        detokenizer = IncrementalDetokenizer.from_new_request(self.tokenizer, asked)

        def decode(token: int) -> str:
            detokenizer.token_ids.append(token)
            return str(detokenizer.decode_next(token))

        return decode


class CompletionServer(Server):
    def hook(self, render: Hook, stream: Hook, whole: Hook) -> None:
        _wrap(self._server, "render_completion_request", render)
        _wrap(self._server, "completion_stream_generator", stream)
        _wrap(self._server, "request_output_to_completion_response", whole)


class ReasoningParser:
    """The reasoning parser of one request."""

    def __init__(self, name: str, parser: Any) -> None:
        self.name, self._parser = name, parser

    def has_ended(self, prompt: Sequence[int]) -> bool:
        return bool(self._parser.is_reasoning_end(prompt))

    @property
    def end_text(self) -> str | None:
        text: str | None = self._parser.reasoning_end_str
        return text

    @property
    def end_tokens(self) -> dict[int, bool]:
        """Those that end the reasoning alone, each with whether it is part of the answer, as a tool call's start is."""
        parser = self._parser
        if parser.engine_based_streaming:
            implicit = parser.implicit_reasoning_end_token_ids
            return {token: token in implicit for token in parser.reasoning_end_token_ids}
        token = parser.vocab.get(self.end_text)
        return {} if token is None else {token: False}


def _pass_on_context(stock: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
    return stock(copy_context().run, function, *args, **kwargs)


def date_harmony() -> None:
    """vLLM renders gpt-oss's prompt with no template, and reads the clock itself."""
    from vllm.entrypoints.openai.parser import harmony_utils

    def system_message(stock: Any, **arguments: Any) -> Any:
        date = template_clock.given.get()
        return stock(**arguments | ({"start_date": date.isoformat()} if date else {}))

    _wrap(harmony_utils, "get_system_message", system_message)


class ChatServer(Server):
    _has_default_adapters = True

    def __init__(self, server: Any, parser_name: str) -> None:
        super().__init__(server)
        self._parser_name = parser_name
        self.parses: bool = server.parser_cls is not None  # reasoning or tool calls
        self.context: int = server.model_config.max_model_len

    def hook(self, render: Hook, stream: Hook, whole: Hook) -> None:
        """A date that `render` gives to `template_clock` reaches the prompt, in whichever thread that is made."""
        _wrap(self._server.renderer._executor, "submit", _pass_on_context)
        date_harmony()
        _wrap(self._server, "render_chat_request", render)
        _wrap(self._server, "chat_completion_stream_generator_raw", stream)
        _wrap(self._server, "chat_completion_full_generator", whole)

    def reasoning_parser(self, request: Any) -> ReasoningParser | None:
        """One for each request, since the template's arguments may turn thinking off."""
        server = self._server
        if not self.parses or server.parser_cls.reasoning_parser_cls is None:
            return None
        parser = server._make_parser(request, self.tokenizer, server._effective_chat_template_kwargs(request))
        return ReasoningParser(self._parser_name, parser.reasoning_parser)

    @property
    def gives_offsets(self) -> bool:
        """Mistral's own tokenizer, for one, does not."""
        from vllm.v1.engine.detokenizer import uses_fast_detokenizer

        return bool(uses_fast_detokenizer(self.tokenizer))

    @staticmethod
    def echo(conversation: Any, role: str) -> str:
        from vllm.entrypoints.openai.chat_completion.message_assembly import get_echo_content

        return str(get_echo_content(conversation, role))

    @staticmethod
    def carries_tokens(choice: Any) -> bool:
        """vLLM sets this field, if only to None, on every chunk but those that give the role or an echo."""
        return "token_ids" in choice.__pydantic_fields_set__

    @staticmethod
    def request(**fields: Any) -> Any:
        from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest

        return ChatCompletionRequest(**fields)

    async def render(self, request: Any) -> tuple[Any, int]:
        """The prompt, and its length in tokens."""
        from vllm.entrypoints.serve.engine.protocol import ErrorResponse

        rendered = await self._server.render_chat_request(request)
        if isinstance(rendered, ErrorResponse):
            raise ApiError(rendered.error.code, rendered.error.message, param=rendered.error.param)
        _, (prompt,) = rendered
        return prompt, self._server._extract_prompt_len(prompt)

    def replay(self, prompt: Any, tokens: list[int], arguments: Json) -> Stream:
        """Trace replay decodes the given tokens, by the same path as a live reply."""
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        params = SamplingParams(
            temperature=0,
            max_tokens=len(tokens),
            trace_decode_token_ids=tokens,
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
            extra_args=arguments,
        )
        results: Stream = self._server.engine_client.generate(prompt, params, f"flinch-score-{uuid.uuid4().hex}")
        return results
