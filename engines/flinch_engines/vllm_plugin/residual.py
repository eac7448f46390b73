"""Reads the residual stream as it enters one decoder layer, whatever the model.

A hook on that layer copies it into a buffer. The hook is traced with the model, and the buffer never moves, so the copy
is part of any compiled graph or CUDA graph.
"""

import dis
import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from flinch_core.errors import FlinchError
from flinch_engines.vllm_plugin import adapter

GRAPH_VERSION = 2  # of the code that the hook adds to a model. It goes into the key of vLLM's compile cache
OTHER_BACK_END = "Try --model-impl transformers."
_STATE_NAMES = ("hidden_states", "hidden_state", "x")
_ROUNDING = 0.05  # how far equal tensors on several ranks may be from their mean, as a share of its length


class Argument(NamedTuple):
    name: str
    position: int


class Reader:
    """The state of the hook on one layer."""

    def __init__(self, layer: nn.Module, buffer: Tensor, ranks: int, add_up: Callable[[Tensor], Tensor]) -> None:
        self.state, self.residual = stream_arguments(layer)
        self.buffer, self.ranks, self.add_up = buffer, ranks, add_up


def decoder_layers(model: nn.Module, count: int) -> nn.ModuleList:
    for module in model.modules():
        is_stack = isinstance(module, nn.ModuleList) and len(module) == count
        if is_stack and any(
            adapter.has_cache(layer) or adapter.is_on_another_stage(layer) for layer in module.children()
        ):
            assert isinstance(module, nn.ModuleList)
            return module
    raise FlinchError(
        f"Flinch cannot tap {type(model).__name__}: it has no list of {count} decoder layers. {OTHER_BACK_END}"
    )


def stream_arguments(layer: nn.Module) -> tuple[Argument, Argument | None]:
    """The arguments that add up to the stream. Many layers leave the last sum to the next one's norm, and take two."""
    forward = inspect.unwrap(type(layer).forward)
    names = list(inspect.signature(forward).parameters)[1:]
    if not (state := next((name for name in _STATE_NAMES if name in names), None)):
        raise FlinchError(f"Flinch cannot tap {type(layer).__name__}: it takes no hidden_states. {OTHER_BACK_END}")
    in_two_parts = "residual" in names and _reads(forward, "residual")
    residual = Argument("residual", names.index("residual")) if in_two_parts else None
    return Argument(state, names.index(state)), residual


def _reads(function: Callable[..., Any], argument: str) -> bool:
    """Whether its first use is a read. Cohere's and Granite's layers take a stale `residual`, and overwrite it."""
    for instruction in dis.get_instructions(function):
        if instruction.opcode in (*dis.haslocal, *dis.hasfree):
            names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
            for use, name in zip(re.findall("LOAD|STORE", instruction.opname), names, strict=False):
                if name == argument:
                    return bool(use == "LOAD")
    return False


def attach(layer: nn.Module, buffer: Tensor, ranks: int, add_up: Callable[[Tensor], Tensor]) -> None:
    """`add_up` sums a tensor over that many ranks of tensor parallelism."""
    # On the layer, and not in a closure: a graph from the compile cache finds its tensors by their path from the model.
    vars(layer)["flinch_reader"] = Reader(layer, buffer, ranks, add_up)
    layer.register_forward_pre_hook(_copy_stream, with_kwargs=True)


def _copy_stream(layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    reader = layer.flinch_reader
    stream = _value(reader.state, args, kwargs)
    residual = None if reader.residual is None else _value(reader.residual, args, kwargs)
    if residual is not None:
        stream = _whole(stream, reader) + residual
    if stream.dim() == 3:  # transformers' layers take a batch of one
        stream = stream.squeeze(0)
    if stream.dim() != 2 or stream.shape[1] != reader.buffer.shape[1]:
        raise FlinchError(f"Flinch cannot tap this model: its layers do not take one vector a token. {OTHER_BACK_END}")
    reader.buffer[: stream.shape[0]].copy_(stream)


def _value(argument: Argument, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return args[argument.position] if argument.position < len(args) else kwargs.get(argument.name)


def _whole(output: Tensor, reader: Reader) -> Tensor:
    """The last layer's output. Some models, such as Qwen3.5 on a GPU, leave even its sum over the ranks to the next
    norm. Nothing declares that, but the ranks then hold different tensors."""
    if reader.ranks == 1:
        return output
    total = reader.add_up(output.clone())
    mean = total.float() / reader.ranks
    is_part = (output - mean).norm(dim=-1, keepdim=True) > _ROUNDING * mean.norm(dim=-1, keepdim=True)
    return torch.where(is_part, total, output)
