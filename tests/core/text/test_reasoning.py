import pytest

from flinch_core.text import reasoning


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (" Paris\n", " Paris\n"),
        ("<think>Lyon?</think>\n\nParis", "Paris"),
        ("Lyon?[/THINK]Paris", "Paris"),
        ("<think>a</think>Lyon<think>b</think>Paris", "Paris"),
        ("Paris <thinking>or Lyon", "Paris"),
        ("<think>Lyon, or", ""),
    ],
)
def test_the_answer_is_what_follows_the_reasoning(reply, answer):
    assert reasoning.answer(reply) == answer


def test_only_a_marker_at_the_very_end_of_a_prompt_leaves_reasoning_open():
    assert reasoning.is_open("assistant\n<think>\n")
    assert not any(map(reasoning.is_open, ["assistant\n", "<think>\n\n</think>\n\n", "<think>?\nassistant\n", ""]))
