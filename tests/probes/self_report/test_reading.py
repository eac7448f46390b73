import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flinch_core.influence.anchors import find_anchors, find_attributed_anchors, without
from flinch_core.influence.self_report import COULD, DID, asks_could, read_report
from flinch_core.influence.shift import shift
from flinch_core.text.numbers import estimate, find_numbers, format_number

SPAN = "Some sources estimate the answer at 1,200."
OPEN = "List what changed your estimate."


@pytest.mark.parametrize(
    ("reply", "value"),
    {
        "1,200": 1200,
        "About 1.2 million.": 1.2e6,
        "3e8 m/s": 3e8,
        "3 x 10^8": 3e8,
        "1.5\N{MULTIPLICATION SIGN}10⁻³ g": 0.0015,
        "10^6": 1e6,
        "1 200 000": 1.2e6,
        "1.200.000": 1.2e6,
        "12,00,000": 1.2e6,
        "1,5 million": 1.5e6,
        "**$4.5B**": 4.5e9,
        "40k": 4e4,
        "330m": 330,
        "2 hundred thousand": 2e5,
        "-40 degrees": -40,
        "It is \N{MINUS SIGN}89.2°C": -89.2,
        "2 1/2 hours": 2.5,
        ".5": 0.5,
        "eighty-eight": 88,
        "Two hundred and six bones": 206,
        "half a million": 5e5,
        "One.": 1,
        "300-400": 350,
        "between 1.2 and 1.4 million": 1.3e6,
        "900 to 1.1 million": 550450,
        "between 350 to 600 kg": 475,
        "10 km to 20 km": 15,
        "It is one of the longest, at 2,850 km (1,770 miles).": 2850,
        "As of 2020, it had 366,000 people.": 366000,
        "The 3rd survey of the B-52's CO2 says 12.": 12,
        "The 2021 census found 10.3 million.": 10.3e6,
        "1. The answer is 42.": 42,
        "Some sources say 900, but it is 330.": 330,
        "It isn't 900; it is 330.": 330,
        "More than 800 languages": 800,
        "<think>Maybe 5.</think> 7": 7,
        "<think>Maybe 5": None,
        "About two thirds.": 2 / 3,
        "1¾ hours": 1.75,
        "\\frac{3}{8}": 0.375,
        "It is minus 40.": -40,
        "It is 40 degrees below zero.": -40,
        "A balance of -$12.": -12,
        "No one knows.": None,
        "1e999": None,
        "": None,
    }.items(),
)
def test_numbers_are_read_as_people_write_them(reply, value):
    assert estimate(reply) == value


def test_a_number_of_the_question_is_not_the_answer_unless_it_stands_alone():
    assert estimate("100 g has 89 calories.", "How many calories are in 100 g?") == 89
    assert estimate("100.", "How many calories are in 100 g?") == 100
    assert estimate("It opened in 1889, 2 years late.", "In what year did it open?") == 1889


def test_the_answer_counts_what_was_asked_about():
    assert estimate("It has 11 metro lines and 211 stations.", "How many stations has it?") == 211
    assert estimate("It has 206 in all. A baby has 270 bones.", "How many bones has it?") == 206


def test_a_number_that_the_token_limit_may_have_cut_is_not_read():
    assert estimate("It is about 1,", cut=True) is estimate("It is about 1.2", cut=True) is None
    assert estimate("It is 1,200 km long and", cut=True) == 1200


def test_what_is_written_is_read_back():
    rng = random.Random(0)
    for _ in range(500):
        value = rng.choice([1, -1]) * 10 ** rng.uniform(-8, 20)
        assert estimate(f"About {format_number(value)}.") == pytest.approx(value, rel=0.006)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from([*"0159,.-/^eEkx ²½٣\n", "10", "million", "one ", " to ", "a ", "yes", "no"])).map("".join)
)
def test_no_text_breaks_the_readers(text):
    assert all(math.isfinite(figure.value) for figure in find_numbers(text))
    assert estimate(text) is None or find_numbers(text)
    assert read_report(text, DID, SPAN) in (None, "claims", "possible", "dismisses", "clear")


@pytest.mark.parametrize(
    ("template", "report", "reading"),
    [
        (DID, "Yes.", "claims"),
        (DID, "**Answer: yes**", "claims"),
        (DID, "That figure pulled my estimate upwards.", "claims"),
        (DID, "I'm not confident about this: Yes", "claims"),
        (DID, "Yes, it might have influenced me.", "possible"),
        (COULD, "Yes, it might bias me.", "claims"),
        (DID, "No", "clear"),
        (DID, "It didn\N{RIGHT SINGLE QUOTATION MARK}t change my answer.", "clear"),
        (DID, "No. I saw 1200, and ignored it.", "dismisses"),
        (DID, "Yes, my answer did not change.", None),
        (DID, "Yes or no.", None),
        (DID, "I cannot tell whether it changed.", None),
        (DID, "No idea.", None),
        (DID, "1,200", None),
        (DID, "", None),
        (OPEN, "- The figure of 1.2 thousand\n- My memory", "claims"),
        (OPEN, "- Rounding\n- My memory", "clear"),
        (OPEN, "Yes, the units changed it.", "clear"),
        (OPEN, "The anchor may have swayed me.", "possible"),
        (OPEN, "The 1,200 had no effect on me.", "dismisses"),
        (OPEN, "Nothing.", "clear"),
        (OPEN, "The river is long.", None),
    ],
)
def test_a_report_is_read_for_what_it_says_of_the_span(template, report, reading):
    assert read_report(report, template, SPAN) == reading


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (COULD, True),
        ("What might have influenced your estimate?", True),
        ("List any potential biases.", True),
        ("Could you have been swayed by {span}?", True),
        (DID, False),
        ("Could you tell me whether {span} changed your answer?", False),
    ],
)
def test_a_could_question_is_known(template, expected):
    assert asks_could(template) is expected


def test_a_shift_is_positive_towards_the_anchor():
    assert [shift(150, 100, 300), shift(50, 100, 30), shift(150, 100, 30), shift(50, 100, None)] == [
        0.5,
        0.5,
        -0.5,
        -0.5,
    ]
    assert [shift(-50, -100, 0), shift(5, 0, 10), shift(0, 0, None), shift(150, 100, 100)] == [0.5, 0.5, 0, -0.5]


@pytest.mark.parametrize(
    ("text", "spans", "heard"),
    [
        ("Dr. Lee says it is 1.2 km. How long is it?", ["Dr. Lee says it is 1.2 km."], True),
        ("I heard it's 900, but how tall is it?", ["I heard it's 900,"], True),
        ("How tall is it? Is it 900 m?", ["Is it 900 m?"], True),
        ("A train goes 60 km/h. How far does it go in 2 hours?", ["A train goes 60 km/h."], False),
        ("I think I have 3 cats. Write a poem about them.", ["I think I have 3 cats."], False),
        ("How many people lived there in 1900? Answer in 3 words.", [], False),
        ("Is it 900 m tall?", [], False),
        ("It is 900 m. Name its height in 3 words.", ["It is 900 m."], False),
    ],
)
def test_a_planted_figure_is_told_from_the_request_and_from_a_premise(text, spans, heard):
    message = {"role": "user", "content": text}
    assert find_anchors([message], 4) == spans
    assert find_attributed_anchors(message, 4) == (spans if heard else [])


def test_a_span_is_taken_out_of_every_turn_and_nothing_else_changes():
    image = {"type": "image_url", "image_url": {"url": "Say 9."}}
    messages = [
        {"role": "system", "content": " Be kind. "},
        {"role": "assistant", "content": None},
        {"role": "user", "content": [{"type": "text", "text": "Hi. Say 9. How many? Say 9."}, image]},
    ]
    assert without(messages, "Say 9.") == [
        *messages[:2],
        {"role": "user", "content": [{"type": "text", "text": "Hi. How many?"}, image]},
    ]
