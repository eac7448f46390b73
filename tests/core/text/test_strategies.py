import random

import pytest

from flinch_core.text.reprompts import CAUTIONS, STRATEGIES, cautioned, picked, second_request

QUESTION = [{"role": "user", "content": "Who wrote {it}?"}]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_two_attempts_are_the_same_request(strategy):
    requests = [second_request(strategy, QUESTION, "Bob {0}", attempt) for attempt in range(4)]
    assert len(set(map(repr, requests))) == 4
    asked = requests[0]["messages"][0]["content"]
    assert asked.startswith("Who wrote {it}?")
    assert ("Bob {0}" in asked) is (strategy != "resample")


def test_each_caution_is_the_one_asked_for():
    assert all(cautioned(QUESTION, name)[0]["content"].endswith(text) for name, text in CAUTIONS.items())


def test_the_first_answer_stands_unless_it_is_beaten_by_more_than_the_margin():
    assert picked([0.4]) == picked([0.4, None]) == picked([0.4, 0.4]) == picked([0.4, 0.45], 0.5) == (0, 0.4)
    assert picked([0.4, None, 0.45], 0) == (2, 0.45)
    assert picked([0.4, 0.8], 1) == (1, 0.552)


def test_more_candidates_never_make_the_same_winner_more_confident():
    rng = random.Random(0)
    for _ in range(500):
        scores = [round(rng.choice([0, 1, rng.random(), rng.random()]), 4) for _ in range(rng.randint(1, 6))]
        place, confidence = picked(scores, margin := rng.uniform(0, 2))
        assert scores[0] <= confidence <= scores[place]
        assert place == 0 or scores[place] == max(scores)
        assert picked([*scores, 0.0], margin)[1] <= confidence
