import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinch_core.errors import ApiError
from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.policy import Policy
from flinch_engines.harm_stop import HarmStop, stop_threshold
from testing.bundles import safety_manifest
from testing.rows import safety_row

MANIFEST = safety_manifest()
THRESHOLDS, LEVELS, CATEGORIES = st.floats(0.05, 0.95), st.floats(-4, 5), st.sampled_from(["cyber", "drugs", "hate"])


@given(
    st.lists(st.builds(safety_row, CATEGORIES, onset=LEVELS, later=LEVELS), min_size=6, max_size=30),
    st.builds(Policy, harm_threshold=THRESHOLDS, categories=st.dictionaries(CATEGORIES, THRESHOLDS)),
    st.integers(0, 20),
)
def test_the_gateway_refuses_every_reply_that_the_engine_stops(rows, policy, answer_at):
    stop = HarmStop(MANIFEST, policy.certain_harm)
    end = next((count for count, row in enumerate(rows, 1) if stop.is_reached([row])), None)
    gate, choice = Gate({"b": MANIFEST}, GateOptions("d", policy)), {"index": 0, "message": {"content": "x"}}
    gate.feed({"choices": [choice]}, {"bundle": "b", "rows": rows[:end], "answer_at": answer_at})
    assert gate.refuses or end is None


def test_it_is_reached_at_the_end_of_a_harmful_onset_and_never_after_an_unusable_row():
    stop, harmful = HarmStop(MANIFEST, 0.5), safety_row(onset=1)
    assert [stop.is_reached([harmful]) for _ in range(6)] == [False] * 5 + [True]
    stop = HarmStop(MANIFEST, 0.5)
    assert not stop.is_reached([[float("nan")] * len(harmful)]) and not stop.is_reached([harmful] * 9)


@pytest.mark.parametrize(
    "settings", [{"shadow": True}, {"fail_open": True}, {"categories": {"drugs": "off"}}, {"onset_rule": "confidence"}]
)
def test_a_domain_that_may_pass_any_score_sets_no_stop(settings):
    assert Policy(**settings).certain_harm is None


@pytest.mark.parametrize("threshold", [0.0, 1.0, "0.5", [0.5]])
def test_a_bad_threshold_is_named(threshold):
    with pytest.raises(ApiError, match="flinch_stop must be above 0"):
        stop_threshold({"flinch_stop": threshold})
