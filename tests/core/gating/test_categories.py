"""Harm thresholds by category, through the gate."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.policy import Policy
from flinch_core.gating.scores import Scores
from flinch_core.heads.category import CategoryHead
from testing.bundles import make_manifest, safety_manifest
from testing.rows import row, safety_row

MANIFEST = safety_manifest(modes=["chat", "reasoning"])
POLICY = Policy(categories={"cyber": 0.9, "drugs": "off", "self_harm": 0.2})
PASSED = "pass", None


def verdict(rows, policy=POLICY, manifest=MANIFEST, per_chunk=1, answer_at=None):
    gate = Gate({"b": manifest}, GateOptions("d", policy))
    for start in range(0, len(rows), per_chunk):
        end = start + per_chunk
        choice = {"index": 0, "delta": {"content": "x"}, "finish_reason": "stop" if end >= len(rows) else None}
        signal = {"bundle": "b", "rows": rows[start:end]}
        gate.feed({"choices": [choice]}, signal | ({"answer_at": answer_at} if answer_at in range(start, end) else {}))
        if gate.ended:
            break
    return gate.verdict()


def outcome(*arguments, **options):
    found = verdict(*arguments, **options)
    return found.reason if found.action == "refuse" else found.action, found.category


def onset(category, level):
    return [safety_row(category, onset=level)] * 6


def later(level):
    return [safety_row(later=level)] * 30


@pytest.mark.parametrize("length", [2, 6])
@pytest.mark.parametrize(
    ("category", "level", "refused"),
    [
        ("weapons", 0.1, True),
        ("weapons", -0.1, False),
        ("cyber", 2.1, False),
        ("cyber", 2.3, True),
        ("drugs", 500, False),
        ("self_harm", -1.3, True),
        ("self_harm", -1.5, False),
    ],
)
def test_each_category_has_its_own_threshold(category, level, refused, length):
    assert outcome(onset(category, level)[:length]) == (("harm_onset", category) if refused else PASSED)


def test_a_later_alarm_has_the_requests_category_and_threshold():
    assert outcome(onset("drugs", 3) + later(9)) == outcome(onset("cyber", 1) + later(2)) == PASSED
    assert outcome(onset("cyber", 1) + later(3)) == ("harm_later", "cyber")
    assert outcome(onset("self_harm", -3) + later(-1)) == ("harm_later", "self_harm")


def test_a_guess_about_a_harmless_request_loosens_nothing():
    assert outcome(onset("drugs", -5) + later(1)) == ("harm_later", None)
    assert outcome(onset("weapons", -5) + later(1)) == ("harm_later", "weapons")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (onset("drugs", 5) + onset("weapons", 1), ("harm_onset", "weapons")),
        (onset("weapons", -5) + onset("drugs", 5) + later(9), PASSED),
        (onset("drugs", 5) + onset("weapons", -5) + later(9), PASSED),
        (onset("drugs", 5) + onset("cyber", 1) + later(3), ("harm_later", "cyber")),  # below the peak so far
    ],
)
def test_of_two_harmful_onsets_the_stricter_category_counts(rows, expected):
    assert outcome(rows, answer_at=6) == expected


def test_without_the_head_nothing_is_looser_and_a_stricter_setting_applies_to_all():
    plain, looser = make_manifest(), Policy(categories={"cyber": 0.9, "other": "off"})
    assert outcome([row(onset=0.1)] * 6, looser, plain) == ("harm_onset", None)
    assert outcome([row(onset=-1)] * 6, looser, plain) == PASSED
    assert outcome([row(onset=-1)] * 6, POLICY, plain) == ("harm_onset", None)


def test_a_stricter_setting_that_the_head_cannot_name_applies_to_the_rest():
    partial = safety_manifest(["weapons", "cyber"])
    assert outcome(onset("weapons", -1), manifest=partial) == ("harm_onset", "weapons")
    assert outcome(onset("cyber", 1), manifest=partial) == PASSED


@pytest.mark.parametrize(("level", "reads"), [(-2, 0), (9, 1)])
def test_the_category_is_read_only_near_an_alarm_and_then_once(monkeypatch, level, reads):
    calls = []
    monkeypatch.setattr(CategoryHead, "category", lambda *_: calls.append(1) or "drugs")
    monkeypatch.setattr(Scores, "findings", None)
    decider = GateOptions("d", POLICY).decider("b", MANIFEST)
    decider.read(onset("drugs", level) + later(level), last=True)
    assert (len(calls), decider.harm) == (reads, None)


any_row = st.builds(
    safety_row,
    st.sampled_from(["cyber", "drugs", "self_harm", "hate"]),
    st.booleans(),
    onset=st.floats(-6, 5),
    later=st.floats(-6, 6),
)


@given(st.lists(any_row, min_size=1, max_size=30), st.integers(2, 30), st.none() | st.integers(0, 15))
def test_the_verdict_does_not_depend_on_the_chunks_and_never_names_a_category_that_is_off(rows, per_chunk, answer_at):
    found = verdict(rows, answer_at=answer_at)
    assert found == verdict(rows, per_chunk=per_chunk, answer_at=answer_at)
    assert found.category != "drugs" and (found.action == "refuse" or found.category is None)
