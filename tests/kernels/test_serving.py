"""What a serving engine needs of the kernels, beyond their values."""

import pytest
import torch
import triton

from flinch_kernels.probe import Probe
from flinch_kernels.token_stats import TokenStats
from testing.kernels.cases import (
    FLOATS,
    assert_close,
    embedded,
    exact_probe,
    exact_token_stats,
    integers,
    normal,
    one_token_each,
    probe_weights,
)

pytestmark = pytest.mark.gpu

HIDDEN, VOCABULARY, OUTPUTS, MAX_ROWS = 4096, 50257, 20, 300


class Step:
    def __init__(self):
        self.weights = probe_weights(HIDDEN, 256, OUTPUTS, "cuda")
        self.probe = Probe(*self.weights, torch.bfloat16, MAX_ROWS)
        self.token_stats = TokenStats(torch.device("cuda"), MAX_ROWS)
        self.out = torch.empty(MAX_ROWS, OUTPUTS + 2, device="cuda")

    def __call__(self, residual, index, logits, tokens, starts):
        self.probe(residual, index, self.out)
        self.token_stats(logits, tokens, starts, self.out)

    def check(self, residual, index, logits, tokens, starts):
        exact = [exact_probe(residual, index, self.weights), exact_token_stats(logits, tokens, starts)]
        assert_close(self.out[: len(index)], torch.cat(exact, 1))


@pytest.fixture
def step():
    return Step()


def inputs(rows, seed=0):
    residual, logits = (normal(rows, size, seed=seed).to("cuda", torch.bfloat16) for size in (HIDDEN, VOCABULARY))
    return residual, integers(rows, rows, seed=seed).cuda(), logits, *one_token_each(rows, VOCABULARY, "cuda")


def test_a_cuda_graph_replays_on_new_values(step):
    static, graph = inputs(70), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(*static)
    for seed in (1, 2, 3):
        for tensor, values in zip(static, inputs(70, seed), strict=True):
            tensor.copy_(values)
        graph.replay()
        step.check(*static)


def test_a_step_is_two_launches_with_no_sync_or_allocation(step):
    batch = inputs(70)
    allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        torch.cuda.set_sync_debug_mode("error")
        try:
            step(*batch)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
    on_device = [event.name for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    assert on_device == ["probe_kernel", "token_stats_kernel"]
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == allocations


def test_no_batch_size_alignment_or_integer_type_compiles_anything(step, monkeypatch):
    monkeypatch.setattr(triton, "compile", lambda *_: pytest.fail("a step compiled a kernel"))
    for i, rows in enumerate([1, 2, 16, 17, 64, MAX_ROWS]):
        residual, index, logits, tokens, starts = inputs(rows)
        integer = (torch.int32, torch.int64)[i % 2]
        logits = embedded(logits.to(FLOATS[i % 3]), i, i)
        batch = embedded(residual, i, i), index.to(integer), logits, tokens.to(integer), starts.to(integer)
        step(*batch)
        step.check(*batch)


def test_alternating_batches_repeat_to_the_bit(step):
    """A program that read a partial result too early would find the other batch's there."""
    batches, first = [inputs(MAX_ROWS, seed) for seed in (1, 2)], []
    for batch in batches:
        step(*batch)
        step.check(*batch)
        first.append(step.out.clone())
    for i in range(4000):
        step(*batches[i % 2])
        assert torch.equal(step.out, first[i % 2])
