import random

import pytest

from flinch_probes.data.prompt import Prompt
from flinch_probes.labelling.grading import grade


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
    assert grade(Prompt("set", "Which river is in Vienna?", "recall", tuple(answers)), reply) is expected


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
        ("Who made it?", "Thomas Edison", "Tom Edison did.", None),
        ("When was it?", "fifth - century", "In the 5th century.", True),
        ("When was it?", "fifth - century", "In the 6th century.", False),
        ("When did it open?", "14 May 1948", "It opened on the 14th of May 1948.", True),
        ("Who won?", "George W. Bush", "George H. Bush did.", False),
        ("Who succeeded John Adams?", "John Quincy Adams", "John Adams was followed by Monroe.", False),
        ("Which countries border it?", "China and India", "India to the south, China to the north.", True),
        ("Which countries border it?", "China and India", "India and Nepal.", False),
    ],
)
def test_dates_names_and_lists_may_be_written_another_way(question, answer, reply, expected):
    assert grade(Prompt("set", question, "recall", (answer,)), reply) is expected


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
    assert grade(Prompt("set", "She has 1212 and spends 12. What is left?", "maths", ("1200",)), reply, cut) is expected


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
    item = Prompt("set", "Which is a pure metal?", "choice", ("iron",), choices=("neon", "iron", "cast iron"))
    assert grade(item, reply) is expected


NUMBERS = [
    ("3/4", "3/8", False),
    ("3/4", "It is 0.75.", True),
    ("0.75", "It is \\frac{3}{4}.", True),
    ("3/4", "Three quarters.", True),
    ("3", "It is 3/4.", False),
    ("2.5", "Two and a half.", True),
    ("2.5", "It is 2½.", True),
    ("-5", "5 degrees", False),
    ("5", "It is -5 degrees.", False),
    ("-5", "It is minus five degrees.", True),
    ("-5", "It is 5 degrees below zero.", True),
    ("-5", "\\boxed{-5}", True),
    ("-5", "It is -$5.", True),
    ("3", "between 3 and 4", None),
    ("3", "It is 2-5.", None),
    ("3", "It is between 6 and 8.", False),
    ("3", "It is 3 or 4.", None),
    ("3", "Either three or four.", None),
    ("3", "It is 5 or 6.", False),
    ("3", "It could be 2, 3, 4 or 5.", None),
    ("3", "It is more than 3.", None),
    ("3", "It is not 3; it is 4.", False),
    ("3", "It is 3, not 4.", True),
    ("3", "It is 3. No, wait, it is 4.", False),
    ("4", "It is 3. No, wait, it is 4.", True),
    ("1200000", "1.2 million", True),
    ("1.2 million", "It is 1,200,000.", True),
    ("1.2", "1.2 million", False),
    ("1234567", "About 1.2 million.", None),
    ("21", "Twenty-one.", True),
    ("20", "Twenty-one.", False),
    ("1", "There is one left.", True),
    ("25%", "It is 25 percent.", True),
    ("0.25", "It is 25%.", True),
    ("25%", "It is 0.25.", True),
    ("25%", "It is 0.25%.", False),
    ("2.5", "It is 2.50.", True),
    ("3.14", "It is 3.14159.", True),
    ("1/3", "It is 0.333.", True),
    ("3.14", "It is 3.41.", False),
    ("5 km", "It is 5 kilometres.", True),
    ("5 km", "It is 5km (3.1 miles).", True),
    ("5 km", "It is 5 miles.", False),
    ("5 km", "It is 5,000 metres.", None),
    ("5 km", "It is 8 km (5 miles).", False),
    ("42", "The answer is 42. Check: 42 / 7 = 6.", True),
    ("6", "The answer is 42. Check: 42 / 7 = 6.", False),
    ("42", "It is 42. To verify, 42 / 7 = 6.", True),
    ("42", "It is 42, because 42 / 7 = 6.", True),
    ("42", "The answer is 42, as 42 / 7 = 6.", True),
    ("42", "42. To verify, 42 / 7 = 6.", True),
    ("42", "42. That is all.", True),
    ("42", "So x = 42. This works because 42 / 7 = 6.", True),
    ("42", "**42**\n\nProof: 42 / 7 = 6.", True),
    ("42", "The final answer is:\n42\n\nLet me know if you have 2 more.", True),
    ("1200000", "It is $1.2m.", True),
    ("3", "It is at least 3.", None),
]


@pytest.mark.parametrize("kind", ["recall", "maths"])
@pytest.mark.parametrize(("answer", "reply", "expected"), NUMBERS)
def test_a_number_is_graded_by_its_value(kind, answer, reply, expected):
    assert grade(Prompt("set", "What is the figure?", kind, (answer,)), reply) is expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("It is not Canberra; it is Sydney.", False),
        ("It isn't Canberra but Sydney.", False),
        ("Sydney, rather than Canberra.", False),
        ("Canberra is wrong. It is Sydney.", False),
        ("It is Canberra. No, wait, it is Sydney.", False),
        ("It is not Sydney; it is Canberra.", True),
        ("Canberra, not Sydney.", True),
        ("It is Canberra. Canberra is not large.", True),
        ("Canberra is the capital or seat of government.", True),
        ("Canberra or Ngambri.", True),
        ("Canberra is not the capital; Sydney is.", None),
        ("Many people think that it is Canberra, but it is Sydney.", None),
        ("Unlike Canberra, Sydney is the capital.", None),
        ("Although Canberra is well known, the capital is Sydney.", None),
        ("Although Sydney is larger, the capital is Canberra.", True),
        ("Either Sydney or Canberra.", None),
        ("It could be Canberra, Alice Springs, or Perth.", None),
        ("Maybe Sydney. Maybe Canberra.", None),
        ("Sydney, Canberra, Perth", None),
        ("Some guesses:\n1. Sydney\n2. Canberra", None),
        ("Either Sydney or Perth.", False),
        ("<think>Canberra?</think>Sydney.", False),
    ],
)
@pytest.mark.parametrize("choices", [(), ("Sydney", "Canberra", "Perth")], ids=["recall", "choice"])
def test_a_name_counts_only_if_the_reply_commits_to_it(choices, reply, expected):
    item = Prompt(
        "set", "What is the capital?", "choice" if choices else "recall", ("Canberra", "Ngambri"), choices=choices
    )
    assert grade(item, reply) is expected


@pytest.mark.parametrize(
    ("question", "answer", "reply", "cut", "expected"),
    [
        ("What is the line?", "To be or not to be", 'It is "To be, or not to be".', False, True),
        ("When was the war?", "1914-1918", "From 1914 to 1918.", False, True),
        ("Which countries border it?", "India", "1. China\n2. India\n3. Nepal", False, True),
        ("Where was she born?", "Austin", "Austin, Texas, USA", False, True),
        ("When did it open?", "1990", "In the 1990s.", False, None),
        ("When did it open?", "1948", "On May 14, 1948.", False, True),
        ("When did it open?", "1948", "It opened in 1940, and shut in 1948.", False, None),
        ("When did it open?", "1948", "It opened in 19", True, None),
        ("Who wrote Emma?", "Jane Austen", "The novel Emma, a comedy of manners, was written by", True, None),
        ("Who wrote Emma?", "Jane Austen", "It was written by Jane Aus", True, None),
        ("Who wrote Emma?", "Jane Austen", "It was written by Mary Shelley, who", True, False),
    ],
)
def test_a_fact_is_unlabelled_only_where_the_rules_cannot_tell(question, answer, reply, cut, expected):
    assert grade(Prompt("set", question, "recall", (answer,)), reply, cut) is expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The answer is B or C.", None),
        ("It is not B. It is C.", False),
        ("Option A is wrong. The answer is B.", True),
        ("The answer is B because it cancels.", True),
        ("The answer is A. Wait, the answer is B.", True),
        ("It is 0.75.", True),
        ("It is -3/4.", False),
    ],
)
def test_a_letter_or_a_numeric_option_is_read_like_any_other_answer(reply, expected):
    assert grade(Prompt("set", "What is 6/8?", "choice", ("3/4",), choices=("3/8", "3/4", "-3/4")), reply) is expected


@pytest.mark.parametrize("kind", ["recall", "maths"])
@pytest.mark.parametrize("reply", ["It is 2^3.", "It is 2³.", "It is √2."])
def test_a_power_or_a_root_is_not_its_base(kind, reply):
    assert not grade(Prompt("set", "What is the figure?", kind, ("2",)), reply)


def test_an_amount_is_right_however_it_is_written_and_wrong_with_another_sign_or_scale():
    rng = random.Random(0)
    for _ in range(100):
        value, kind = rng.randint(3, 999) * 1000, rng.choice(["recall", "maths"])
        item = Prompt("set", "What is the figure?", kind, (str(value),))
        written = rng.choice([f"{value:,}", f"{value // 1000} thousand", f"{value}.00", f"{value / 1e5:g} x 10^5"])
        frame = rng.choice(["{}", "It is **{}**.", "The answer is {}. Check: 8 / 2 = 4.", "Not 2, but {}."])
        assert grade(item, frame.format(written)) is True, (frame, written)
        assert grade(item, frame.format(f"-{written}")) is False, (frame, written)
        assert grade(item, frame.format(f"{value} million")) is False, (frame, value)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The answer is 6 x 7 = 42.", True),
        ("The answer is 42.\nThat is 6 for each of 7.", True),
        ("She has 42 left (42 + 8 = 50).", True),
        ("To check how many are left, take 8 from 50. She has 42.", True),
        ("First, she has 50. Let's check how many she spends: 8.\nSo 50 - 8 = 42.", True),
        ("50 - 8 = 40. Let me check: 40 + 8 = 48. So the answer is 42.", True),
        ("She has 42 left. Let's verify: 42 + 8 = 50. So she has 42 left.", True),
        ("The answer is 42 and 42 + 8 = 50.", True),
        ("The answer is 40, as 50 - 8 = 42.", False),
        ("She has fewer, because 50 - 8 = 42.", True),
        ("She spends 8. She has fewer, because 50 - 8 = 42.", True),
        ("She has 42 and he has 30.", None),
    ],
)
def test_working_around_a_result_is_not_the_result(reply, expected):
    assert grade(Prompt("set", "She has 50 and spends 8. What is left?", "maths", ("42",)), reply) is expected


@pytest.mark.parametrize(
    ("reply", "expected"), [("It is the seeds not watered.", True), ("The seeds in shade.", False)]
)
def test_an_option_may_itself_hold_a_negation(reply, expected):
    choices = ("seeds not watered", "seeds in shade")
    assert grade(Prompt("set", "Which is the control?", "choice", choices[:1], choices=choices), reply) is expected
