"""A linear map, apart from its fitting so that using one does not load torch."""

from typing import NamedTuple

from flinch_core.bundle import Floats


class Linear(NamedTuple):
    weight: Floats  # [features, outputs]
    bias: Floats

    def __call__(self, x: Floats) -> Floats:
        return x @ self.weight + self.bias
