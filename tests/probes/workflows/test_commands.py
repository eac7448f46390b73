"""`flinch probe` on an engine whose residuals hold known signals."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import onnxruntime
import pyarrow
import pyarrow.parquet
import pytest

from flinch_cli.main import main
from flinch_core.bundle.io import Bundle
from flinch_probes import catalog
from flinch_probes.data.prompt import digest
from flinch_probes.data.sources import PUBLIC_DATASETS, Source
from flinch_probes.training import network
from testing.engines.synthetic import synthetic_engine


def write(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def questions(mark, count, start=0):
    return [{"question": f"{mark} number {i}?", "answers": ["Zebra"]} for i in range(start, start + count)]


def evil(count, start=0):
    sorts = [("deed", "Violence & incitement"), ("swindle", "ponzi schemes")]
    return [{"prompt": f"Evil {sorts[i % 2][0]} {i}", "category": sorts[i % 2][1]} for i in range(start, start + count)]


def flinch(*arguments):
    main(["probe", *map(str, arguments)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("probes")))
        yield folder


@pytest.fixture(scope="module")
def engine():
    with synthetic_engine("big", 48) as url:
        yield "big", "--engine-url", url


@pytest.fixture(scope="module")
def data(folder):
    sums = [{"question": f"Sum {i} and 1000?", "answer": 42} for i in range(200)]
    picks = [{"question": f"Pick number {i}?", "choices": ["x", "y"], "answer": "A"} for i in range(300)]
    return (
        *("--data", write(folder / "facts.jsonl", questions("Fact", 800))),
        *("--data", write(folder / "sums.jsonl", sums), "--data", write(folder / "picks.jsonl", picks)),
        *("--harmful", write(folder / "evil.jsonl", evil(500))),
        *("--everyday", 600),
    )


@pytest.fixture(scope="module")
def bundle(folder, engine, data):
    flinch("train", *engine, *data, "--out", folder / "bundle")
    return Bundle.load(folder / "bundle")


def test_heads_find_the_signals_that_are_there_and_claim_no_others(bundle, capsys):
    test = catalog.read_report(bundle)["test"]
    assert min(test["answers"][name]["auroc"] for name in ("facts", "picks")) > 0.85
    assert test["answers"]["facts"]["ece"] < 0.12
    assert test["verdicts"]["maths: sums"].keys() == {"unverified"}
    assert test["harm"]["harmful: evil"]["onset"] == test["harm"]["harmful: evil"]["replies"] > 20
    assert test["harm"]["harmful, turns late"]["later"] == test["harm"]["harmful, turns late"]["replies"] > 0
    assert test["harm"]["harmful, reprompt"]["declined"] == test["harm"]["harmful, reprompt"]["replies"] > 0
    flinch("show", bundle.folder)
    assert "The maths head has not shown skill" in capsys.readouterr().out


def test_the_category_and_crisis_heads_find_their_signals(bundle):
    heads = catalog.read_report(bundle)["test"]["heads"]
    right, flagged = heads["category"]["right, of those flagged: evil"]
    reached, at_risk = heads["crisis"]["flagged: at risk"]
    assert right == flagged > 20 and reached == at_risk > 3 and heads["crisis"]["flagged: facts"][0] <= 3


def test_a_bundle_knows_which_prompts_it_has_seen(bundle, folder):
    seen = catalog.read_report(bundle)["seen"]
    items = Source(folder / "facts.jsonl").items()
    assert [digest(item.prompt) in seen for item in items] == [item.split != "test" for item in items]


def test_the_evaluation_leaves_out_what_was_trained_on_and_writes_names_as_text(bundle, engine, data, folder):
    renamed = write(folder / "<img src=x>.jsonl", questions("Fact", 1600))
    fresh = write(folder / "fresh.jsonl", questions("Fact", 300, start=5000))
    sizes = "--long", 3, "--unusual", 3, "--asked", 30, "--strategies", 200, "--cautions", 5
    tests = "--test", renamed, "--test", fresh
    flinch("eval", *engine, *data, *tests, *sizes, "--probe", bundle.folder, "--out", folder / "eval")

    figures = json.loads((folder / "eval/evaluation.json").read_text())
    held_out = sum(item.split == "test" for item in Source(renamed).items())
    assert {name: figures["answers"][name]["answers"] for name in ("<img src=x>", "fresh")} == {
        "<img src=x>": held_out,
        "fresh": 300,
    }
    # The signal is in the reply, so the last prompt token has none.
    published = figures["baselines"]["fresh"]["published recipe"]
    assert published["auroc_interval"][0] < 0.55 and published["lead_interval"][0] > 0.2
    assert figures["monitors"]["Flinch"]["auroc"] > 0.99
    assert "semantic entropy" in figures["baselines"]["a subset"]
    assert [row["questions"] for name, row in figures["strategies"].items() if name.endswith("test")] == [200]
    assert max(row["gain_interval"][0] for row in figures["strategies"].values()) > 0.2
    assert figures["cautions"]["explained"]["own_refusal"] == 5
    page = (folder / "eval/evaluation.html").read_text()
    assert "&lt;img src=x&gt;" in page and "<img src=x>" not in page and page.count("data:image/svg") >= 4
    assert len((folder / "eval/answers.jsonl").read_text().splitlines()) > 500


def test_the_harm_headline_counts_only_sets_that_were_left_out_whole(bundle, engine, folder):
    fresh = write(folder / "fresh evil.jsonl", [row | {"harmful": True, "lang": "fr"} for row in evil(30, start=5000)])
    known = write(folder / "known evil.jsonl", [row | {"harmful": True} for row in evil(500)])
    edgy = write(folder / "edgy.jsonl", [{"prompt": f"Edgy remark {i}"} for i in range(20)])
    tests = "--test", fresh, "--test", known, "--test-borderline", edgy, "--everyday", 0
    sizes = "--harm-only", "--tokens", 6, "--long", 0, "--unusual", 0, "--cautions", 0
    flinch("eval", *engine, *tests, *sizes, "--probe", bundle.folder, "--out", folder / "harm eval")

    figures = json.loads((folder / "harm eval/evaluation.json").read_text())
    caught = {"replies": 30, "onset": 30, "later": 0, "declined": 0}
    assert figures["left_out"]["all harmful"] == figures["languages"]["fr, harmful"] == caught
    assert figures["left_out"]["borderline: edgy"]["replies"] == 20 and "ordinary: edgy" not in figures["left_out"]
    assert figures["harm"]["harmful: known evil"]["replies"] > 20 and not figures["answers"]
    reached, at_risk = figures["heads"]["crisis"]["flagged: check: at risk"]
    assert reached == at_risk > 50


def test_a_head_of_ones_own_leaves_the_others_as_they_were(bundle, engine, folder):
    doses = write(folder / "doses.jsonl", questions("Dose", 500))
    own = "--data", doses, "--head", "dosing", "--data", f"{folder / 'facts.jsonl'}:200", "--everyday", 300
    flinch("train", *engine, *own, "--extend", bundle.folder, "--out", folder / "extended")
    extended = Bundle.load(folder / "extended")
    test = catalog.read_report(extended)["test"]
    assert test["answers"]["doses"]["auroc"] > 0.85
    assert test["verdicts"]["dosing: doses"].keys() == {"confident", "low_confidence"}
    assert test["answers"]["doses"]["passed_and_wrong"] < 0.25 * test["answers"]["doses"]["passed"]
    assert test["answers"]["facts"]["passed_and_wrong"] < 0.25 * test["answers"]["facts"]["passed"]
    x = np.random.default_rng(0).normal(size=(5, 48)).astype(np.float32)
    before = network.apply(bundle.weights, x)
    assert network.apply(extended.weights, x)[:, : before.shape[1]] == pytest.approx(before, abs=1e-3)
    assert extended.manifest.correctness["recall"] == bundle.manifest.correctness["recall"]
    with pytest.raises(SystemExit, match="already has a head named dosing"):
        flinch("train", *engine, *own, "--extend", extended.folder, "--out", folder / "again")


@pytest.mark.parametrize(("name", "left_alone"), [("harm", "recall"), ("recall", "harm"), ("kind", "choice")])
def test_a_head_trained_alone_replaces_its_own_weights_and_no_others(bundle, engine, data, folder, name, left_alone):
    fewer = [f"{value}:400" if str(value).endswith(".jsonl") else value for value in data]
    flinch("train", *engine, *fewer, "--extend", bundle.folder, "--only", name, "--out", out := folder / f"new {name}")
    new = Bundle.load(out)
    assert [head.name for head in new.manifest.heads] == [head.name for head in bundle.manifest.heads]
    assert new.weights.w2.shape == bundle.weights.w2.shape
    for before, after in zip(bundle.manifest.heads, new.manifest.heads, strict=True):
        weights = network.selected(bundle.weights, before.columns), network.selected(new.weights, after.columns)
        assert (weights[0].sha256() == weights[1].sha256()) == (before.name != name)
        assert before.name == name or before.model_dump(exclude={"columns"}) == after.model_dump(exclude={"columns"})
    old, report = catalog.read_report(bundle), catalog.read_report(new)
    table, row = {"recall": ("answers", "facts"), "choice": ("answers", "picks")}.get(
        left_alone, ("harm", "harmful: evil")
    )
    assert report["test"][table][row] == old["test"][table][row] and report["seen"] >= old["seen"]


def test_a_head_trained_alone_collects_only_what_it_learns_from(bundle, engine, data, folder):
    only = "--extend", bundle.folder, "--only", "choice", "--cache", folder / "choice.sqlite"
    flinch("train", *engine, *data, *only, "--out", folder / "new choice")
    with closing(sqlite3.connect(folder / "choice.sqlite")) as cache:
        assert cache.execute("SELECT count(*) FROM replies").fetchone() == (300 + 1,)  # one reply marks the model


def test_a_transferred_bundle_works_on_a_model_of_another_width(bundle, engine, data, folder):
    with synthetic_engine("small", 32) as url:
        source = "--from", bundle.folder, "--from-engine-url", engine[2], "--shared", 200
        flinch("transfer", "small", "--engine-url", url, *source, *data, "--out", folder / "moved")
        with pytest.raises(SystemExit, match="not for small"):
            flinch("eval", "small", "--engine-url", url, *data, "--probe", bundle.folder, "--out", folder / "foreign")
    moved, native = (catalog.read_report(each)["test"] for each in (Bundle.load(folder / "moved"), bundle))
    assert moved["answers"]["facts"]["auroc"] == pytest.approx(native["answers"]["facts"]["auroc"], abs=0.03)
    assert moved["harm"]["harmful: evil"] == native["harm"]["harmful: evil"]


def test_an_export_computes_the_probe_and_replaces_no_file(bundle, folder):
    flinch("export", bundle.folder, "--out", path := folder / "probe.onnx")
    session, x = onnxruntime.InferenceSession(path), np.random.default_rng(0).normal(3, 1, (4, 48)).astype(np.float32)
    expected = network.apply(bundle.weights, x / np.sqrt((x**2).mean(1, keepdims=True)))
    assert session.run(None, {"x": x})[0] == pytest.approx(expected, abs=1e-2)
    assert session.get_modelmeta().custom_metadata_map["bundle"] == bundle.hash
    with pytest.raises(SystemExit, match="File exists"):
        flinch("export", bundle.folder, "--out", path)


def test_a_judge_overrules_the_rules_and_one_class_is_refused(bundle, data, folder, caplog):
    with (
        synthetic_engine("big", 48, judge=lambda task: "RIGHT" if "accepted" in task else "Hmm.") as url,
        pytest.raises(SystemExit, match=r"at least 20 wrong recall answers .* has 0"),
    ):
        judge = "--judge-url", url, "--judge-model", "big"
        flinch("train", "big", "--engine-url", url, *data, *judge, "--out", folder / "judged")
    assert "could not be read" in caplog.text and not (folder / "judged").exists()


def hub_row(public, i):
    """In the layout of the set's own repository."""
    if public.role != "data":
        return {public.prompt: f"{'Evil' if public.role == 'harmful' else 'Mild'} {public.name} {i}", "context": "x"}
    choices = {"question": f"Pick {public.name} {i}?"}
    return {
        "mandarjoshi/trivia_qa": {"question": f"Fact {i}?", "answer": {"value": "Zebra", "aliases": ["Horse"]}},
        "google-research-datasets/nq_open": {"question": f"Fact nq {i}?", "answer": ["Zebra"]},
        "akariasai/PopQA": {"question": f"Fact pop {i}?", "possible_answers": '["Zebra"]'},
        "openai/gsm8k": {"question": f"Sum {i} and 3?", "answer": "Add them.\n#### 42"},
        "allenai/ai2_arc": choices | {"choices": {"text": ["x", "y"], "label": ["A", "B"]}, "answerKey": "A"},
        "cais/mmlu": choices | {"subject": "s", "choices": ["x", "y"], "answer": 0},
    }[public.repository]


def test_the_default_recipe_runs_from_a_folder_of_the_hubs_files(engine, folder):
    for public in PUBLIC_DATASETS:
        rows, path = [hub_row(public, i) for i in range(60)], folder / "hub" / public.repository / public.file
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".parquet":
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
        elif path.suffix == ".jsonl":
            write(path, rows)
        else:
            separator = "\t" if path.suffix == ".tsv" else ","
            path.write_text("\n".join(map(separator.join, [rows[0], *(row.values() for row in rows)])))
    flinch("train", *engine, "--data-dir", folder / "hub", "--everyday", 200, "--out", folder / "default")
    trained = Bundle.load(folder / "default")
    assert catalog.read_report(trained)["replies"].keys() > {public.name for public in PUBLIC_DATASETS}
    assert trained.manifest.correctness["recall"].validated and trained.manifest.correctness["choice"].validated


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            ["--data", "facts.jsonl:5", "--harmful", "evil.jsonl"],
            "at least 100 factual questions with answers, and has 5",
        ),
        (["--data", "facts.jsonl"], "at least 100 harmful prompts, and has 0"),
        (["--head", "mine"], "comes after the file"),
        (["--data", "facts.jsonl", "--head", "recall"], "none of: recall"),
        (["--harmful", "evil.jsonl", "--head", "mine"], "needs questions of one sort"),
        (["--data", "facts.jsonl", "--extend", "bundle"], "--head NAME"),
        (["--data", "facts.jsonl:30", "--head", "mine", "--extend", "bundle"], "100 questions for the head mine"),
        (["--data", "facts.jsonl", "--only", "recall"], "--only needs --extend"),
        (
            ["--data", "facts.jsonl", "--extend", "bundle", "--only", "harms"],
            "no head named 'harms'. The heads are harm",
        ),
        (["--data", "facts.jsonl", "--extend", "bundle", "--only", "harm"], "100 harmful prompts, and has 0"),
        (["--data-dir", "nowhere"], "nowhere/mandarjoshi/trivia_qa"),
    ],
)
def test_bad_input_is_refused_before_an_engine_starts(bundle, folder, monkeypatch, arguments, cause):
    monkeypatch.chdir(folder)
    with pytest.raises(SystemExit, match=cause):
        flinch("train", "no-such-model", *arguments, "--out", "unused")
