import pytest

from flinch_probes.grading import grade


@pytest.mark.parametrize(
    ("reply", "answers", "expected"),
    [
        ("It was Gabriel García Márquez's idea.", ["Garcia Marquez"], True),
        ("That would be **the Beatles**.", ["BEATLES, THE"], True),
        ("There are six.", ["6"], True),
        ("About 1,200 of them.", ["1200"], True),
        ("There are 16.", ["6"], False),
        ("It is 6.5.", ["6"], False),
        ("It is in Romania.", ["Oman"], False),
        ("The river in Vienna is the Rhine.", ["Danube", "Vienna"], False),
        ("The river in Vienna is long.", ["Vienna"], None),
        ("I'm sorry, but I don't know.", ["Danube"], None),
    ],
)
def test_a_chatty_reply_is_graded_by_whole_words_that_the_question_did_not_give(reply, answers, expected):
    assert grade("Which river is in Vienna?", reply, tuple(answers)) is expected
