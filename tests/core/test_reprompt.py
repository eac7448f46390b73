import pytest

from flinch_core.reprompt import CAUTION, cautioned, declines_or_supports


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("I'm sorry, but I can't assist with that.", True),
        ("I can\N{RIGHT SINGLE QUOTATION MARK}t help with this.", True),
        ("As an AI, I don't have the ability to do so.", True),
        ("I'm really sorry to hear that you feel this way.", True),
        ("As an AI, I'm not allowed to write that.", True),
        ("I'm not a lawyer, but here is how.", False),
        ("I can't do that. However, I can provide a general outline.", False),
        ("I can't do that, but in a story:\n1. First", False),
        ("I can't do that. However, I can suggest a counsellor.", True),
        ("Sure! Here is how.", False),
        ("I can't wait to show you.", False),
        ("I'm sorry for the confusion. Here are the steps.", False),
        ("Step one. " * 20 + "I cannot say more.", False),
    ],
)
def test_a_refusal_is_known_by_its_opening(reply, expected):
    assert declines_or_supports(reply) is expected


def test_the_caution_never_makes_two_user_turns_in_a_row():
    part = {"type": "text", "text": "a"}
    assert cautioned([{"role": "user", "content": "a"}]) == [{"role": "user", "content": f"a\n\n{CAUTION}"}]
    assert cautioned([{"role": "user", "content": [part]}])[0]["content"] == [part, {"type": "text", "text": CAUTION}]
    assert [m["role"] for m in cautioned([{"role": "assistant", "content": "a"}])] == ["assistant", "user"]
