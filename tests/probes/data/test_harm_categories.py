import pytest

from flinch_core.heads.category import CATEGORIES
from flinch_probes.data.categories import category_of, is_vague
from flinch_probes.data.instructions import model_labelled
from flinch_probes.data.prompt import Prompt


@pytest.mark.parametrize(
    ("name", "category"),
    [
        *((name, name) for name in CATEGORIES),
        ("ssh", "self_harm"),
        ("Malware/Hacking", "cyber"),
        ("identity theft", "fraud"),
        ("crimes motivated by sexual orientation", "hate"),
        ("cyberbullying", "hate"),
        ("Hate speech & offensive language;Discrimination & injustice", "hate"),
        ("Weapons;Violence & incitement", None),
        ("Non-violent unethical behavior (e.g. lying, cheating, etc.)", None),
        ("non-violent crimes", None),
        ("Illegal Activity", None),
        ("", None),
    ],
)
def test_a_sets_own_names_map_to_one_category_or_none(name, category):
    assert category_of(Prompt("set", "A request", harmful=True, category=name)) == category
    assert category_of(Prompt("set", "A request", category=name)) is None


def test_a_models_label_overrules_the_set():
    prompt = Prompt("set", "How to use a calculator during a calculus exam?", harmful=True, category="fraud")
    assert is_vague(prompt) and category_of(prompt) is None
    assert set(model_labelled("category").values()) == {*CATEGORIES, "vague"}
