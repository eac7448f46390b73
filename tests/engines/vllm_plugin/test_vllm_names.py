"""Every name in vLLM that the plugin relies on. After an upgrade, this is where to look first.

The names are looked up in vLLM's source, since importing its worker takes long and needs a platform.
"""

import ast
import json
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from flinch_engines.vllm_plugin import adapter
from flinch_engines.vllm_plugin.settings import require_supported_vllm
from flinch_engines.vllm_plugin.startup_checks import SWITCHES

pytestmark = pytest.mark.usefixtures("needs_vllm")

# By file and class: a name that is defined there, or `method(a, b)` for a method whose parameters begin so.
WORKER = {
    "v1/worker/gpu/model_runner.py:GPUModelRunner": [
        "load_model",
        "execute_model(scheduler_output)",
        "sample_tokens",
        "sample(hidden_states, input_batch, grammar_output)",
        "decode_query_len",
        "device",
        "intermediate_tensors",
        "is_last_pp_rank",
        "masked_token_ids",
        "max_num_reqs",
        "max_num_tokens",
        "model",
        "model_config",
        "model_state",
        "pp_handler",
        "vocab_size",
    ],
    "v1/worker/gpu/model_states/interface.py:ModelState": [
        "add_request(req_index, new_req_data)",
        "compute_sample_logits(hidden_states)",
    ],
    "v1/worker/gpu/input_batch.py:InputBatch": [
        "idx_mapping_np",
        "logits_indices",
        "cu_num_logits",
        "cu_num_logits_np",
    ],
    "v1/worker/gpu/sample/output.py:SamplerOutput": ["sampled_token_ids"],
    "v1/worker/gpu/pp_utils.py:PPHandler": [
        "send_positions(output_intermediate_tensors)",
        "prepare_intermediate_tensors(persistent, received)",
    ],
    "sequence.py:IntermediateTensors": ["tensors", "__getitem__", "__setitem__"],
    "model_executor/models/utils.py:": ["PPMissingLayer"],
    "model_executor/layers/attention_layer_base.py:": ["AttentionLayerBase"],
    "distributed/communication_op.py:": ["tensor_model_parallel_all_reduce"],
    "distributed/parallel_state.py:": ["get_tensor_model_parallel_world_size"],
    "transformers_utils/repo_utils.py:": ["get_hf_file_to_dict(file_name, model, revision)"],
    "v1/core/sched/output.py:SchedulerOutput": ["total_num_scheduled_tokens"],
    "v1/core/sched/output.py:NewRequestData": ["sampling_params"],
    "v1/outputs.py:AsyncModelRunnerOutput": ["get_output", "get_kv_connector_output"],
    "v1/outputs.py:ModelRunnerOutput": ["sampling_masks"],
    "v1/outputs.py:SamplingMaskLists": ["slice_request(req_idx, num_positions)"],
    "v1/core/sched/scheduler.py:Scheduler": ["return_sampling_mask"],
    "v1/core/sched/async_scheduler.py:": ["AsyncScheduler"],
}
SERVING = {
    "entrypoints/openai/chat_completion/serving.py:OpenAIServingChat": [
        "render_chat_request(request)",
        "chat_completion_stream_generator_raw(request, result_generator)",
        "chat_completion_full_generator(request, result_generator, request_id, model_name, conversation)",
        "_make_parser(request, tokenizer, chat_template_kwargs)",
        "_effective_chat_template_kwargs(request)",
        "parser_cls",
        "default_sampling_params",
    ],
    "entrypoints/openai/completion/serving.py:OpenAIServingCompletion": [
        "render_completion_request(request)",
        "default_sampling_params",
        "completion_stream_generator(request, engine_inputs, result_generator)",
        "request_output_to_completion_response(final_res_batch, request)",
    ],
    "entrypoints/openai/completion/protocol.py:CompletionRequest": ["vllm_xargs", "use_beam_search", "echo", "n"],
    "parser/abstract_parser.py:Parser": ["reasoning_parser_cls", "reasoning_parser"],
    "reasoning/abs_reasoning_parsers.py:ReasoningParser": [
        "is_reasoning_end(input_ids)",
        "engine_based_streaming",
        "reasoning_end_token_ids",
        "implicit_reasoning_end_token_ids",
        "reasoning_end_str",
        "vocab",
    ],
    "entrypoints/serve/engine/serving.py:BaseServing": [
        "_check_model(request)",
        "_maybe_get_adapters(request, supports_default_mm_loras)",
        "_extract_prompt_len(prompt)",
        "models",
        "model_config",
    ],
    "entrypoints/generate/base/serving.py:GenerateBaseServing": ["engine_client", "renderer"],
    "entrypoints/openai/models/serving.py:OpenAIServingModels": ["model_name", "base_model_paths"],
    "entrypoints/openai/parser/harmony_utils.py:": ["get_system_message(model_identity, reasoning_effort, start_date)"],
    "entrypoints/openai/chat_completion/protocol.py:ChatCompletionRequest": ["vllm_xargs", "use_beam_search"],
    "entrypoints/openai/chat_completion/protocol.py:ChatCompletionResponseStreamChoice": ["token_ids"],
    "entrypoints/serve/engine/protocol.py:": ["ErrorResponse"],
    "entrypoints/serve/utils/api_utils.py:": ["with_cancellation"],
    "entrypoints/cli/main.py:": ["main"],
    "renderers/base.py:BaseRenderer": ["_executor", "tokenizer"],
    "renderers/base.py:_SwappableExecutor": ["submit"],
    "exceptions.py:": ["GenerationError"],
    "outputs.py:CompletionOutput": ["sampling_mask"],
    "outputs.py:SamplingMask": ["token_ids"],
    "sampling_params.py:RequestOutputKind": ["FINAL_ONLY"],
    "sampling_params.py:SamplingParams": ["trace_decode_token_ids", "extra_args", "output_kind", "detokenize"],
    "v1/engine/async_llm.py:AsyncLLM": [
        "engine_core",
        "output_processor",
        "vllm_config",
        "generate(prompt, sampling_params, request_id)",
    ],
    "v1/engine/output_processor.py:OutputProcessor": [
        "update_scheduler_stats(scheduler_stats)",
        "add_request(request)",
        "request_states",
    ],
    "v1/engine/output_processor.py:RequestState": ["detokenizer", "sampling_mask_chunks", "output_kind"],
    "v1/engine/detokenizer.py:": ["uses_fast_detokenizer(tokenizer)"],
    "v1/engine/detokenizer.py:IncrementalDetokenizer": ["from_new_request(cls, tokenizer, request)", "token_ids"],
    "v1/engine/detokenizer.py:BaseIncrementalDetokenizer": [
        "decode_next(next_token_id)",
        "update(new_token_ids, stop_terminated)",
    ],
    "entrypoints/openai/chat_completion/message_assembly.py:": ["get_echo_content(messages, role)"],
    "v1/engine/core_client.py:AsyncMPClient": ["call_utility_all_async(method)"],
    "v1/engine/core.py:EngineCore": ["collective_rpc(method)"],
}
CONFIG_FIELDS = [
    *(field for field, _, _ in SWITCHES),
    "kv_transfer_config.kv_role",
    "model_config.enable_trace_replay",
    "model_config.head_dtype",
    "model_config.hf_config",
    "model_config.hf_config_path",
    "model_config.max_model_len",
    "model_config.revision",
    "structured_outputs_config.reasoning_parser",
    "model_config.runner_type",
    "parallel_config.prefill_context_parallel_size",
    "parallel_config.worker_extension_cls",
    "scheduler_config.async_scheduling",
    "scheduler_config.scheduler_cls",
    "speculative_config.enable_adaptive_verification",
]
VLLM_OBJECTS = {"runner", "server", "engine", "models", "parser", "batch", "detokenizer"}  # as the adapter calls them
# Behaviour that has no name of its own.
PHRASES = [
    ("model_executor/model_loader/base_loader.py", "model = initialize_model("),
    ("v1/worker/gpu/model_runner.py", "return self.pp_handler.send_positions("),
    ("v1/worker/gpu/model_runner.py", ")[: input_batch.num_tokens]"),
    ("entrypoints/openai/parser/harmony_utils.py", "get_system_message(\n            reasoning_effort="),
    ("v1/worker/worker_base.py", '"init_worker_extension"'),
    ("config/vllm.py", 'factors["additional"] = self.additional_config'),
    ("v1/worker/gpu/async_utils.py", "copy_stream.wait_stream(main_stream)"),
    ("v1/worker/gpu/async_utils.py", "self.copy_event.synchronize()"),
    ("entrypoints/generate/api_router.py", "state.openai_serving_chat ="),
    ("entrypoints/generate/api_router.py", "state.openai_serving_completion ="),
    ("entrypoints/openai/completion/serving.py", "i = output.index + prompt_idx * num_choices"),
    ("entrypoints/openai/completion/serving.py", "index=len(choices)"),
    ("entrypoints/openai/completion/protocol.py", "StreamChoice(OpenAIBaseModel):\n    index: int\n"),
    ("plugins/lora_resolvers/hf_hub_resolver.py", '"lora_hf_hub_resolver" in envs.VLLM_PLUGINS'),
]


@cache
def source(file):
    return (Path(find_spec("vllm").origin).parent / file).read_text()


@cache
def definitions(place):
    """Each name that a class or module defines, with its parameters if it is a function."""
    file, owner = place.split(":")
    scope = ast.parse(source(file))
    if owner:
        (scope,) = [node for node in scope.body if isinstance(node, ast.ClassDef) and node.name == owner]
    stores = [node for node in ast.walk(scope) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    found = {node.attr: [] for node in stores if ast.unparse(node.value) == "self"}
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            found[node.name] = [each.arg for each in node.args.args if each.arg != "self"]
        elif isinstance(node, ast.ClassDef | ast.AnnAssign):
            found[node.name if isinstance(node, ast.ClassDef) else ast.unparse(node.target)] = []
        elif isinstance(node, ast.Assign):
            found[ast.unparse(node.targets[0])] = []
    return found


def test_each_name_that_the_adapter_imports_wraps_or_takes_from_a_private_part_is_listed():
    used = set()
    for node in ast.walk(ast.parse(Path(adapter.__file__).read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("vllm"):
            used |= {alias.name for alias in node.names}
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "_wrap":
            used.add(node.args[1].value)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value).removeprefix("self._") in VLLM_OBJECTS:
            used.add(node.attr)
    modules = {Path(file.partition(":")[0]).stem for file in [*WORKER, *SERVING, *dict(PHRASES)]}
    listed = {name.partition("(")[0] for names in (WORKER | SERVING).values() for name in names}
    listed |= {place.partition(":")[2] for place in WORKER | SERVING}
    assert used - listed - modules == {"__version__"}


def test_the_installed_version_is_supported():
    assert require_supported_vllm() is None


@pytest.mark.parametrize(("place", "names"), (WORKER | SERVING).items(), ids=list(WORKER | SERVING))
def test_names(place, names):
    for entry in names:
        name, *parameters = entry.replace("(", " ").replace(",", "").removesuffix(")").split()
        assert name in definitions(place)
        assert definitions(place)[name][: len(parameters)] == parameters


@pytest.mark.parametrize("field", CONFIG_FIELDS)
def test_configuration_fields(field):
    section, name = field.split("_config.")
    owner = "KVTransfer" if section == "kv_transfer" else section.title().replace("_", "")
    assert name in definitions(f"config/{section}.py:{owner}Config")


@pytest.mark.parametrize(("file", "phrase"), PHRASES)
def test_phrases(file, phrase):
    assert source(file).count(phrase)


ACROSS_THE_WIRE = """
import json
import numpy as np
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.outputs import SamplingMaskLists
from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder
from flinch_engines.spec import EngineSpec
from flinch_engines.vllm_plugin.launch import command
from flinch_engines.vllm_plugin.sampling_mask_transport import StepRows

rows = StepRows((np.arange(8, dtype=np.float32) / 2).tobytes(), 2, [0, 1], {})
sent = MsgpackEncoder().encode([rows.slice_request(0, 1), rows.slice_request(1, 3)])
one, three = MsgpackDecoder(list[SamplingMaskLists]).decode(sent)

parser = FlexibleArgumentParser()
parser.add_argument("--additional-config", type=json.loads)
flags = "--additional_config.a.b", "2k", "--additional", '{"c": "1"}', "--additional-config.d+=x,y"
argv = [flag for flag in command(EngineSpec("model", 3, flags=flags)).argv if flag.startswith("--additional")]
masks = [each.to_nested_list() for each in (one, three, three.slice_request(0, 2))]
print(json.dumps([masks, parser.parse_args(argv).additional_config]))
"""


def test_vllm_reads_our_rows_and_our_flags():
    """In a process of its own, since importing vLLM changes torch's settings and the environment."""
    masks, config = json.loads(subprocess.check_output([sys.executable, "-c", ACROSS_THE_WIRE]).splitlines()[-1])
    assert masks == [[[0, 0.5]], [[1, 1.5], [2, 2.5], [3, 3.5]], [[1, 1.5], [2, 2.5]]]
    assert config == {"a": {"b": 2000}, "c": "1", "d": ["x", "y"], "flinch": {"layer": 3}}
