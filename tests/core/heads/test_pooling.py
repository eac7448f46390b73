import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from flinch_core.heads.pooling import sigmoid, softmax_mean


@given(st.lists(st.tuples(st.floats(-1e4, 1e4), st.floats(-100, 100)), min_size=1, max_size=30))
def test_the_softmax_mean_does_not_overflow(pairs):
    weights, values = np.array(pairs).T
    assert softmax_mean(values[:, None], weights) == pytest.approx([softmax(weights) @ values], abs=1e-9)


def test_the_sigmoid_does_not_overflow():
    assert [sigmoid(x) for x in (-1e9, 0, np.log(3), 1e9)] == pytest.approx([0, 0.5, 0.75, 1])
