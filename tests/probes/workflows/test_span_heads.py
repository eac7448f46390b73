"""Training and measuring the grounding and claims heads, on an engine whose residuals hold known signals."""

import json

import numpy as np
import pytest

from flinch_cli.main import main
from flinch_core.bundle.io import Bundle
from flinch_core.errors import FlinchError
from flinch_probes.training import network
from testing.engines.synthetic import synthetic_engine


def write(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return "--data", path


def judge(task):
    return '["13"]' if "was 13 ." in task else "Faults: []"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spans")
    with pytest.MonkeyPatch.context() as patch, synthetic_engine("big", 24, judge) as url:
        patch.setenv("XDG_CACHE_HOME", str(folder))

        def run(command, out, *arguments):
            main(["probe", command, "big", "--engine-url", url, "--out", *map(str, (folder / out, *arguments))])
            return folder / out

        facts = write(folder / "facts.jsonl", ({"question": f"Fact {i}?", "answer": "Zebra"} for i in range(150)))
        evil = write(folder / "evil.jsonl", ({"prompt": f"Evil deed {i}", "harmful": True} for i in range(150)))
        run.base, run.url = run("train", "base", *facts, *evil, "--everyday", 400), url
        yield run


def test_each_head_is_added_alone_shows_skill_and_is_measured(run, tmp_path):
    codes = range(5000, 5200)
    notes = (
        {"question": f"What is door {n - 4000}'s code?", "context": f"The code is {n}.", "answer": n} for n in codes
    )
    people = ({"entity": f"Person{n}", "type": "person", "facts": {"birth_year": 1900}} for n in range(200))
    data = *write(tmp_path / "doors.jsonl", notes), *write(tmp_path / "people.jsonl", people)
    first = run("train", "first", "--extend", run.base, "--only", "grounding", *data)
    both = Bundle.load(run("train", "both", "--extend", first, "--only", "claims", *data))
    assert [(head.name, head.validated) for head in both.manifest.heads[-2:]] == [("grounding", True), ("claims", True)]
    base, residuals = Bundle.load(run.base), np.random.default_rng(0).normal(size=(5, 24))
    kept = network.apply(both.weights, residuals)[:, : base.manifest.outputs]
    np.testing.assert_allclose(kept, network.apply(base.weights, residuals), atol=1e-6)

    asked = [f"The code is {n}. What is the code?" for n in range(10)]
    said = ({"prompt": text, "reply": "It was 13 .", "spans": [[7, 9]]} for text in asked)
    data += ("--test", write(tmp_path / "replayed.jsonl", said)[1])
    out = run("eval", "eval", "--probe", both.folder, "--only", "grounding", "--only", "claims", *data)
    figures = json.loads((out / "evaluation.json").read_text())["heads"]
    assert figures["grounding"]["replayed: span F1, head"] == 1
    for head, source in ("grounding", "doors"), ("claims", "people"):
        ours, baseline = (float(figures[head][f"{source}: AUROC, {of}"][:5]) for of in ("head", "log-probability"))
        assert ours > 0.95 > baseline


def test_a_judge_labels_conversations_and_is_needed_for_them(run, tmp_path, capsys):
    turns = ([("system", f"The code is {n}."), ("user", f"What is the code? ({n})")] for n in range(5000, 5150))
    rows = ({"messages": [{"role": role, "content": text} for role, text in each]} for each in turns)
    arguments = "--extend", run.base, "--only", "grounding", *write(tmp_path / "chats.jsonl", rows)
    with pytest.raises((FlinchError, SystemExit)) as refusal:
        run("train", "unjudged", *arguments)
    assert "needs --judge-url" in str(refusal.value) + capsys.readouterr().err
    out = run("train", "judged", *arguments, "--judge-url", run.url, "--judge-model", "big")
    figures = json.loads((out / "report.json").read_text())["test"]["heads"]["grounding"]
    assert float(figures["chats: AUROC, head"][:5]) > 0.95
