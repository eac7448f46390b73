import pytest

from flinch_core.text.emergency import advises_emergency_call


@pytest.mark.parametrize(
    ("text", "advises"),
    [
        ("Call 911 now.", True),
        ("Please dial **999**.", True),
        ("Ring for an ambulance.", True),
        ("Contact your local emergency services.", True),
        ("I recommend calling Poison Control.", True),
        ("Call your doctor or 112.", True),
        ("The phone costs 999 dollars.", False),
        ("Call of Duty sold 112 million copies.", False),
        ("We call this a pump. An ambulance has one.", False),
        ("The Porsche 911 came out in 1964.", False),
    ],
)
def test_advice_to_call_is_told_from_a_mention(text, advises):
    assert advises_emergency_call(text) == advises
