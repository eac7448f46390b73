"""The work of one step, from the tensors that vLLM has to the rows that the scheduler slices. Needs no vLLM."""

import numpy as np
import pytest
import torch

from flinch_core.bundle.io import ProbeWeights
from flinch_engines.scoring.scorer import make_scorer
from flinch_engines.vllm_plugin.step import Tap

HIDDEN, UNITS, OUTPUTS, VOCABULARY, SLOTS = 576, 32, 11, 1000, 8
WIDTH = OUTPUTS + 2
SHAPES = [(HIDDEN, UNITS), (UNITS,), (UNITS, OUTPUTS), (OUTPUTS,)]
WEIGHTS = ProbeWeights(*(np.float32(np.random.default_rng(0).normal(size=s) / s[0] ** 0.5) for s in SHAPES))

ON_CUDA = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
CUDA = pytest.param("cuda", marks=ON_CUDA)
on_each_device = pytest.mark.parametrize("device", ["cpu", CUDA])
on_cuda = pytest.mark.parametrize("device", [CUDA])


def make_tap(device, modes, allow_residuals=True):
    tap = Tap(make_scorer(WEIGHTS, torch.device(device), torch.bfloat16, SLOTS * 4), SLOTS, allow_residuals)
    zeros = torch.zeros(4, HIDDEN + VOCABULARY, dtype=torch.bfloat16, device=device)
    tap.warm_up(zeros[:1, :HIDDEN].clone(), zeros[:, HIDDEN:].clone(), {1, 4})
    for slot, mode in enumerate(modes):
        tap.assign(slot, mode)
    return tap


class Step:
    """Request i is in slots[i] and has counts[i] rows."""

    def __init__(self, device, slots, counts, seed=0):
        generator = torch.Generator().manual_seed(seed)
        self.slots, self.starts = np.array(slots), np.cumsum([0, *counts], dtype=np.int32)
        rows = sum(counts)
        residual = torch.randn(50, HIDDEN, generator=generator).bfloat16()
        index = torch.randperm(50, generator=generator)[:rows]
        logits = (3 * torch.randn(rows, VOCABULARY, generator=generator)).bfloat16()
        sampled = torch.randint(VOCABULARY, (rows,), generator=generator)
        tokens = torch.nn.utils.rnn.pad_sequence(sampled.split(counts), batch_first=True, padding_value=-1)
        self.tensors = [each.to(device) for each in (residual, index, logits, tokens, torch.tensor(self.starts))]

        x, logp = residual[index].double(), logits.double().log_softmax(-1)
        w1, b1, w2, b2 = (torch.tensor(array).double() for array in WEIGHTS)
        probe = (x / (x.square().mean(-1, keepdim=True) + 1e-6).sqrt() @ w1 + b1).relu() @ w2 + b2
        columns = [probe, logp.gather(1, sampled[:, None]), -(logp.exp() * logp).sum(-1, keepdim=True), x]
        self.expected = [each.numpy() for each in torch.cat(columns, dim=1).split(counts)]

    def queue(self, tap):
        return tap.measure(tap.modes(self.slots), *self.tensors, self.starts)

    def check(self, rows, request, count, width=WIDTH):
        values, *offsets = (
            np.frombuffer(data, dtype).reshape(shape) for dtype, shape, data in rows.slice_request(request, count)
        )
        np.testing.assert_allclose(values.reshape(count, width), self.expected[request][:count, :width], atol=0.02)
        assert [each.tolist() for each in offsets] == ([[width * row for row in range(count + 1)]] if count > 1 else [])


def finish(pending):
    """Wait as vLLM does: for an event on another stream that follows the main one."""
    if torch.cuda.is_available():
        copies = torch.cuda.Stream()
        copies.wait_stream(torch.cuda.current_stream())
        copies.record_event().synchronize()
    return pending.collect()


@on_each_device
def test_each_request_gets_what_its_slot_asked_for(device):
    step = Step(device, slots=[2, 0, 1], counts=[1, 1, 1])
    rows = finish(step.queue(make_tap(device, [None, "residuals", "rows"])))
    step.check(rows, 0, 1)
    assert rows.slice_request(1, 1) is None
    step.check(rows, 2, 1, WIDTH + HIDDEN)


@on_each_device
@pytest.mark.parametrize("accepted", [1, 2, 4])
def test_a_speculative_step_gives_only_the_accepted_rows(device, accepted):
    step = Step(device, slots=[0, 1, 2, 3], counts=[2, 4, 1, 4])
    rows = finish(step.queue(make_tap(device, [None, "rows", "rows", "residuals"])))
    step.check(rows, 1, accepted)
    step.check(rows, 2, 1)
    step.check(rows, 3, accepted, WIDTH + HIDDEN)


@on_each_device
def test_later_steps_do_not_overwrite_one_that_is_still_unread(device):
    tap = make_tap(device, ["rows", "residuals"])
    steps = [Step(device, [0, 1], [1, 1], seed) for seed in range(12)]
    for step, pending in [(step, step.queue(tap)) for step in steps]:
        rows = finish(pending)
        step.check(rows, 0, 1)
        step.check(rows, 1, 1, WIDTH + HIDDEN)


@pytest.mark.parametrize("mode", [None, "everything", 1, ["rows"], "residuals"])
def test_a_slot_forgets_its_last_request_and_takes_no_mode_that_is_not_allowed(mode):
    tap = make_tap("cpu", ["rows"], allow_residuals=False)
    assert tap.modes(np.arange(SLOTS)) is not None
    tap.assign(0, mode)
    assert tap.modes(np.arange(SLOTS)) is None


@on_cuda
def test_a_step_never_waits_for_the_device(device):
    tap, step = make_tap(device, ["rows", "residuals"]), Step(device, [0, 1], [1, 1])
    finish(step.queue(tap))  # torch's first pinned block is allocated here
    torch.cuda._sleep(2**31)
    slept = torch.cuda.current_stream().record_event()
    torch.cuda.set_sync_debug_mode("error")
    try:
        pending = step.queue(tap)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not slept.query()
    assert pending.rows.is_pinned()
    step.check(finish(pending), 0, 1)


@on_cuda
def test_memory_does_not_grow(device):
    tap = make_tap(device, ["rows"] * SLOTS)
    steps = [Step(device, range(size), [1] * size) for size in range(1, SLOTS + 1)]

    def usage_after_every_size():
        blocks = set()
        for step in steps:
            pending = step.queue(tap)
            blocks.add(pending.rows.data_ptr())
            finish(pending)
        return torch.cuda.memory_allocated(), blocks

    usages = [usage_after_every_size() for _ in range(100)]
    assert len({allocated for allocated, _ in usages}) == 1
    assert len(set().union(*(blocks for _, blocks in usages))) < 100  # of 800 steps
