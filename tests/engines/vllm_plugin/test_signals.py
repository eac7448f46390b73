from math import inf, nan

import numpy as np
import pytest

from flinch_core.errors import NoSignal
from flinch_core.protocol.contract import decode_residuals
from flinch_engines.vllm_plugin.signals import Signals


def test_rows_wait_for_their_choices_next_chunk_and_only_its_first_has_the_prompt_length():
    signals = Signals("hash", 2, residuals=False)
    signals.begin(0, 7)
    signals.begin(1, 9)
    signals.add(0, 1, [[0.0, 1.0]])
    signals.add(1, 1, [[2.0, 3.0]])
    signals.add(0, 1, [[4.0, 5.0]])
    assert signals.take(0) == {"bundle": "hash", "rows": [[0.0, 1.0], [4.0, 5.0]], "prompt_tokens": 7}
    assert signals.take(0) is None
    signals.add(0, 1, [[6.0, 7.0]])
    assert signals.take(0) == {"bundle": "hash", "rows": [[6.0, 7.0]]}
    assert signals.take(1) == {"bundle": "hash", "rows": [[2.0, 3.0]], "prompt_tokens": 9}


@pytest.mark.parametrize(("offset", "sent"), [(0, [2, None, None]), (1, [3, None, None]), (2, [None, 4, None])])
def test_answer_at_counts_all_the_choices_rows_and_goes_once_with_its_own(offset, sent):
    signals, taken = Signals(None, 2, residuals=False), []
    for answer in None, offset, None, None:
        signals.add(0, 2, [[0.0, 0.0]] * 2, answer)
        taken.append(signals.take(0).get("answer_at"))
    assert taken == [None, *sent]


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_any_other_count_than_a_row_for_each_token_is_an_error(rows):
    with pytest.raises(NoSignal, match=f"{rows} rows for 2 tokens"):
        Signals(None, 2, residuals=False).add(0, 2, [[0.0, 0.0]] * rows)


def test_only_values_that_are_not_finite_become_null():
    signals = Signals(None, 2, residuals=True)
    signals.add(0, 4, [[nan, 1.0, 5.0], [inf, -inf, 6.0], [3e38, 3e38, 7.0], [1.0, 2.0, inf]])
    signal = signals.take(0)
    assert signal["rows"] == [[None, 1.0], [None, None], [3e38, 3e38], [1.0, 2.0]]
    np.testing.assert_array_equal(decode_residuals(signal), [[5.0], [6.0], [7.0], [inf]])
