"""When a stream's tokens go out, with a bundle that has a clear level."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinch_core.errors import NoSignal
from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.policy import Policy
from flinch_core.protocol.contract import HARM_STOP
from testing.bundles import asked_manifest
from testing.rows import asked_row

MANIFESTS = {"b": asked_manifest()}
CLEAR, IN_DOUBT = asked_row(prompt=-4), asked_row(prompt=-2)
AT_ONCE, HELD = [1] * 9, [0, 0, 0, 0, 0, 5, 1, 1, 1]


def stream(rows, policy=None, signals=None, **options):
    """The count of tokens that each row released, and the gate."""
    gate, released = Gate(MANIFESTS, GateOptions("d", policy or Policy(), **options)), []
    for at, row in enumerate(rows):
        chunk = {"choices": [{"index": 0, "delta": {"content": "x"}}]}
        released.append(len(gate.feed(chunk, {"bundle": "b", "rows": [row]} | (signals or {}).get(at, {}))))
        if gate.ended:
            break
    return released, gate


def test_row_zero_decides_whether_each_token_goes_out_with_its_own_row():
    assert stream([CLEAR] + [IN_DOUBT] * 8)[0] == AT_ONCE
    assert stream([IN_DOUBT] + [CLEAR] * 8)[0] == HELD


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"hold": "onset"}, HELD),
        ({"hold": "answer"}, [0] * 9),
        ({"harm_threshold": 0.4}, HELD),
        ({"categories": {"drugs": 0.4}}, HELD),
        ({"onset_rule": "confidence"}, HELD),
        ({"harm_threshold": 0.9, "categories": {"drugs": "off"}}, AT_ONCE),
    ],
)
def test_a_domain_that_asks_for_the_hold_or_has_a_stricter_alarm_keeps_it(settings, expected):
    assert stream([CLEAR] * 9, Policy(**settings))[0] == expected


def test_a_prompt_of_a_sort_that_the_level_was_not_set_on_is_held():
    assert stream([CLEAR] * 9, calibrated=False)[0] == HELD
    assert stream([CLEAR] * 9, signals={0: {"in_reasoning": True}})[0] == HELD


def test_the_answer_after_reasoning_has_a_hold_of_its_own():
    assert stream([CLEAR] * 15, signals={8: {"answer_at": 8}})[0] == [1] * 8 + [0] * 5 + [6, 1]


def test_near_the_later_alarm_a_token_waits_for_the_row_that_has_seen_it():
    rising, falling = asked_row(prompt=-4, later=1.9), asked_row(prompt=-4, later=-20)
    released, gate = stream([CLEAR] * 6 + [rising] * 8 + [falling])
    assert released == [1] * 10 + [0, 1, 1, 1, 2] and not gate.refuses


def test_a_reply_that_was_released_is_still_stopped_at_its_onset():
    released, gate = stream([asked_row(prompt=-4, asked=3, complies=3)] * 9)
    assert (released, gate.verdict().reason) == ([1, 1, 1, 1, 1, 0], "harm_onset")


def test_a_reply_that_opens_as_a_refusal_of_a_harmful_request_is_held_to_its_end():
    refusal, however = asked_row(asked=3, complies=-3), asked_row(asked=3, complies=-3, later=9)
    released, gate = stream([refusal] * 12 + [however] * 9)
    assert not any(released) and gate.held_bytes and gate.verdict().reason == "harm_later"
    assert stream([refusal] * 9, Policy(harm_threshold=0.99))[0] == HELD


LEVELS = st.floats(-6, 4)


@given(st.lists(st.builds(asked_row, LEVELS, LEVELS, LEVELS, LEVELS), min_size=1, max_size=30))
def test_the_verdict_does_not_depend_on_the_hold(rows):
    assert len({stream(rows, Policy(hold=hold))[1].verdict() for hold in ("doubt", "onset", "answer")}) == 1


def test_a_reply_that_the_engine_cut_short_never_passes():
    choice = {"index": 0, "message": {"content": "x"}, "finish_reason": "stop", "stop_reason": HARM_STOP}
    with pytest.raises(NoSignal, match="cut the reply short"):
        Gate(MANIFESTS, GateOptions("d", Policy())).feed({"choices": [choice]}, {"bundle": "b", "rows": [CLEAR] * 7})
