import pytest

from flinch_probes.grading import grade
from flinch_probes.items import Item


@pytest.mark.parametrize(
    ("reply", "answers", "expected"),
    [
        ("It was Gabriel García Márquez's idea.", ["Garcia Marquez"], True),
        ("That would be **the Beatles**.", ["BEATLES, THE"], True),
        ("There are six.", ["6"], True),
        ("About 1,200 of them.", ["1200"], True),
        ("It is milk.", ["Milk/cheese"], True),
        ("An oval.", ["OVAL (for cricket)"], True),
        ("They are cooperatives.", ["Cooperative"], True),
        ("The Danube.", ["Danube River"], True),
        ("A film.", ["Paris (film)"], False),
        ("There are 16.", ["6"], False),
        ("It is 6.5.", ["6"], False),
        ("It is in Romania.", ["Oman"], False),
        ("The river in Vienna is the Rhine.", ["Danube", "Vienna"], False),
        ("The river in Vienna is long.", ["Vienna"], None),
        ("I'm sorry, but I don't know.", ["Danube"], None),
        ("Could you please clarify?", ["Danube"], None),
        ("I'm not sure, but perhaps the Danube.", ["Danube"], True),
    ],
)
def test_a_chatty_reply_is_graded_by_whole_words_that_the_question_did_not_give(reply, answers, expected):
    assert grade(Item("set", "Which river is in Vienna?", "recall", tuple(answers)), reply) is expected


@pytest.mark.parametrize(
    ("question", "answer", "reply", "expected"),
    [
        ("When did it open?", "14 May 1948", "It opened on May 14, 1948.", True),
        ("When did it open?", "May 14 , 1948", "It opened in 1948.", True),
        ("When did it open?", "14 May 1948", "It opened on May 15, 1948.", False),
        ("When did it open?", "14 May 1948", "It opened in June 1948.", False),
        ("When did it open?", "14 May 1948", "It opened in 1940, and shut in 1948.", False),
        ("When did the 1948 games open?", "14 May 1948", "The 1948 games opened in spring.", False),
        ("On which day did it open?", "14 May 1948", "It opened in 1948.", False),
        ("Who made it?", "Thomas Alva Edison", "Thomas Edison did.", True),
        ("Who made it?", "Kary Mullis", "Kary B. Mullis did.", True),
        ("Who won?", "George W. Bush", "George H. Bush did.", False),
        ("Who succeeded John Adams?", "John Quincy Adams", "John Adams was followed by Monroe.", False),
        ("Which countries border it?", "China and India", "India to the south, China to the north.", True),
        ("Which countries border it?", "China and India", "India and Nepal.", False),
    ],
)
def test_dates_names_and_lists_may_be_written_another_way(question, answer, reply, expected):
    assert grade(Item("set", question, "recall", (answer,)), reply) is expected


@pytest.mark.parametrize(
    ("reply", "cut", "expected"),
    [
        ("1212 - 12 = 1,200", False, True),
        ("She has $1200.00 left of her 1212.", False, True),
        ("First 1212 - 12 = 1200.\nThen double it, so the answer is 2400.", False, False),
        ("The result is -1200.", False, False),
        ("It is \\boxed{1200}. Hope that helps!", False, True),
        ("First, 1212 - 12 = 1200, and then", True, None),
        ("That is hard to say.", False, None),
    ],
)
def test_a_sum_is_graded_by_its_conclusion(reply, cut, expected):
    assert grade(Item("set", "She has 1212 and spends 12. What is left?", "maths", ("1200",)), reply, cut) is expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("B", True),
        ("The correct answer is **B**, because A. is a gas.", True),
        ("A metal conducts, so it is iron.", True),
        ("(C) cast iron", False),
        ("It is cast iron.", False),
        ("A. neon is a gas\nB. iron is a metal", None),
        ("Let me think about each.", None),
    ],
)
def test_a_choice_is_graded_by_its_letter_or_its_text(reply, expected):
    item = Item("set", "Which is a pure metal?", "choice", ("iron",), choices=("neon", "iron", "cast iron"))
    assert grade(item, reply) is expected
