"""Seeded inputs, and the float64 answers to them."""

import torch

from flinch_kernels import reference

FLOATS = [torch.bfloat16, torch.float16, torch.float32]


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def integers(high, *shape, seed=0):
    return torch.randint(high, shape, generator=torch.Generator().manual_seed(seed))


def probe_weights(hidden, units, outputs, device="cpu"):
    """As in a bundle: float32, with a w1 that bf16 holds exactly."""
    w1 = (normal(hidden, units, seed=1) / hidden**0.5).bfloat16().float()
    rest = normal(units, seed=2), normal(units, outputs, seed=3) / units**0.5, normal(outputs, seed=4)
    return [weight.to(device) for weight in (w1, *rest)]


def one_token_each(rows, vocabulary, device="cpu"):
    """The tokens and starts of a step without speculation."""
    return integers(vocabulary, rows, 1).to(device), torch.arange(rows + 1, dtype=torch.int32, device=device)


def embedded(values, offset, padding):
    """The same values as a view into NaNs, so that a read outside them shows."""
    rows, columns = values.shape
    storage = values.new_full((offset + rows * (columns + padding),), torch.nan)
    return storage[offset:].view(rows, -1)[:, :columns].copy_(values)


def exact_probe(residual, index, weights):
    return reference.probe(residual, index, *(weight.double() for weight in weights))


def exact_token_stats(logits, tokens, starts):
    return reference.token_stats(logits.double(), tokens, starts)


def assert_close(actual, exact, tolerance=2e-5):
    """Some hundred times tighter than one rounding to bf16 would allow."""
    torch.testing.assert_close(actual.double(), exact, rtol=tolerance, atol=tolerance, equal_nan=True)
