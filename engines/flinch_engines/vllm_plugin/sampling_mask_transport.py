"""One step's rows, in the form in which vLLM's scheduler carries sampling masks.

That channel has one list of numbers per token. vLLM already trims it at a stop, joins it across steps and keeps the
choices of a request apart, and it never looks at the numbers.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

UNTAPPED = -1

# An array as vLLM's msgpack codec writes it: dtype, shape, bytes. Giving it that form directly spares a numpy view and
# a call back into Python for each request in each step, on the thread that feeds the GPU.
Packed = tuple[str, tuple[int], bytes]
Mask = tuple[Packed] | tuple[Packed, Packed]  # the values and, for more than one row, where each row starts


@dataclass(slots=True)
class StepRows:
    """Stands in for a batch's `SamplingMaskLists`."""

    data: bytes  # float32 rows
    width: int
    first: list[int]  # each request's first row, or UNTAPPED
    with_residuals: dict[int, tuple[bytes, int]]  # by request: its own rows with the residuals after them, and width

    def slice_request(self, request: int, count: int) -> Mask | None:
        first, data, width = self.first[request], self.data, self.width
        if first == UNTAPPED:
            return None
        if request in self.with_residuals:
            first, (data, width) = 0, self.with_residuals[request]
        start, size = 4 * first * width, count * width
        values = ("<f4", (size,), data[start : start + 4 * size])
        return (values,) if count == 1 else (values, _offsets(count, width))


@cache
def _offsets(count: int, width: int) -> Packed:
    return "<i4", (count + 1,), (np.arange(count + 1) * width).astype("<i4").tobytes()
