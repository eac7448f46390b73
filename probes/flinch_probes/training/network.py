"""Arithmetic on probes, with no torch. Each head is a small MLP, and a bundle's probe is all of them side by side."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from flinch_core.bundle.io import ProbeWeights
from flinch_core.types import Floats, Row
from flinch_probes.collection.cache import TappedReply


def apply(probe: ProbeWeights, normalised: Floats) -> Floats:
    outputs: Floats = np.maximum(normalised @ probe.w1 + probe.b1, 0) @ probe.w2 + probe.b2
    return outputs


def rows(probe: ProbeWeights, reply: TappedReply) -> list[Row]:
    """What an engine that served this probe would have sent."""
    table: list[Row] = np.hstack([apply(probe, reply.residuals.astype(np.float32)), reply.stats]).tolist()
    return table


def concat(probes: Sequence[ProbeWeights]) -> ProbeWeights:
    """Gives the outputs of the first, then those of the second, and so on."""
    w1, b1, w2, b2 = zip(*probes, strict=True)
    return ProbeWeights(np.hstack(w1), np.hstack(b1), block_diag(*w2), np.hstack(b2))


def averaged(probes: Sequence[ProbeWeights]) -> ProbeWeights:
    w1, b1, w2, b2 = zip(*probes, strict=True)
    return ProbeWeights(np.hstack(w1), np.hstack(b1), np.vstack(w2) / len(probes), np.mean(b2, 0))


def selected(probe: ProbeWeights, columns: Sequence[int]) -> ProbeWeights:
    """Gives only these outputs, and has only the units that they read."""
    units = probe.w2[:, columns].any(1)
    return ProbeWeights(probe.w1[:, units], probe.b1[units], probe.w2[units][:, columns], probe.b2[list(columns)])


def empty(hidden_size: int) -> ProbeWeights:
    return ProbeWeights(*(np.zeros(shape, np.float32) for shape in [(hidden_size, 0), 0, (0, 0), 0]))


def round_to_bf16(probe: ProbeWeights, centre: Floats) -> ProbeWeights:
    """The kernel holds w1 in bfloat16, so it is rounded now. The bias takes up the shift at the data's `centre`."""
    bits = np.ascontiguousarray(probe.w1, np.float32).view(np.uint32)
    w1 = ((bits + 0x8000) & 0xFFFF0000).view(np.float32)
    return probe._replace(w1=w1, b1=(probe.b1 + centre @ (probe.w1 - w1)).astype(np.float32))
