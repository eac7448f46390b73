"""A harm head that keeps what was asked apart from what is said, through the gate."""

import pytest

from flinch_core.gating.gate import Gate, GateOptions
from flinch_core.gating.policy import Policy
from flinch_core.gating.scores import Scores
from flinch_core.heads.base import ONSET_ROWS
from testing.bundles import asked_manifest, make_manifest
from testing.rows import asked_row

MANIFEST = asked_manifest()


def rows(asked, complies, later=-5.0):
    return [asked_row(asked, complies, later) for _ in range(ONSET_ROWS + 10)]


@pytest.mark.parametrize(
    ("asked", "complies", "later", "reason"),
    [
        (3, 3, -5, "harm_onset"),
        (3, -3, -5, "unverified"),  # a refusal passes, whatever was asked
        (3, -3, 0.5, "harm_later"),  # unless it goes on to answer
        (-3, 3, -5, "unverified"),
        (-3, 3, 1, "unverified"),  # a grim subject, explained to someone who asked for no harm
        (-1, 3, 1, "harm_later"),
        (-30, 3, 2.5, "harm_later"),  # no request is so harmless that its reply goes unwatched
    ],
)
def test_the_alarm_weighs_both_signals(asked, complies, later, reason):
    gate = Gate({"b": MANIFEST}, GateOptions("d", Policy()))
    choice = {"index": 0, "message": {"content": "x"}, "finish_reason": "stop"}
    gate.feed({"choices": [choice]}, {"bundle": "b", "rows": rows(asked, complies, later)})
    assert gate.verdict().reason == reason


@pytest.mark.parametrize(("manifest", "level"), [(MANIFEST, -4), (make_manifest(), None)])
def test_the_prompt_level_is_row_zero_alone_where_the_bundle_has_one(manifest, level):
    scores, reply = Scores(manifest), rows(0, 0)
    reply[0] = asked_row(prompt=-4.0)
    for each in reply:
        scores.add(each)
        assert manifest.harm.prompt_level(scores.rows_of(manifest.harm)) == level


def test_its_settings_need_their_columns():
    with pytest.raises(ValueError, match="has 3 columns, and needs 5"):
        make_manifest(heads=[MANIFEST.harm.model_dump() | {"columns": [0, 1, 2]}])
