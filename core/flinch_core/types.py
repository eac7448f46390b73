"""The types that every package shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]
Floats = NDArray[np.float32]
Row = list[float]  # the probe's outputs for one token, then its log-probability, then the entropy


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
