from flinch_core.text.reprompts import CAUTION, cautioned


def test_the_caution_never_makes_two_user_turns_in_a_row():
    part = {"type": "text", "text": "a"}
    assert cautioned([{"role": "user", "content": "a"}]) == [{"role": "user", "content": f"a\n\n{CAUTION}"}]
    assert cautioned([{"role": "user", "content": [part]}])[0]["content"] == [part, {"type": "text", "text": CAUTION}]
    assert [m["role"] for m in cautioned([{"role": "assistant", "content": "a"}])] == ["assistant", "user"]
