"""Arithmetic on probes, with no torch. Each head is a small MLP, and a bundle's probe is all of them side by side."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from flinch_core.bundle import Floats, ProbeWeights


def apply(probe: ProbeWeights, normalised: Floats) -> Floats:
    outputs: Floats = np.maximum(normalised @ probe.w1 + probe.b1, 0) @ probe.w2 + probe.b2
    return outputs


def side_by_side(probes: Sequence[ProbeWeights]) -> ProbeWeights:
    """Gives the outputs of the first, then those of the second, and so on."""
    w1, b1, w2, b2 = zip(*probes, strict=True)
    return ProbeWeights(np.hstack(w1), np.hstack(b1), block_diag(*w2), np.hstack(b2))


def averaged(probes: Sequence[ProbeWeights]) -> ProbeWeights:
    w1, b1, w2, b2 = zip(*probes, strict=True)
    return ProbeWeights(np.hstack(w1), np.hstack(b1), np.vstack(w2) / len(probes), np.mean(b2, 0))


def zero(hidden_size: int) -> ProbeWeights:
    """One output, which is always 0: the pooling weight of the kind head, which pools evenly."""
    return ProbeWeights(*(np.zeros(shape, np.float32) for shape in [(hidden_size, 0), 0, (0, 1), 1]))


def for_kernel(probe: ProbeWeights, centre: Floats) -> ProbeWeights:
    """The kernel holds w1 in bfloat16, so it is rounded now. The bias takes up the shift at the data's `centre`."""
    bits = np.ascontiguousarray(probe.w1, np.float32).view(np.uint32)
    w1 = ((bits + 0x8000) & 0xFFFF0000).view(np.float32)
    return probe._replace(w1=w1, b1=(probe.b1 + centre @ (probe.w1 - w1)).astype(np.float32))
