"""A head from another package, trained alone into the 135M's bundle and read through the gateway on both engines."""

import asyncio
import json
import os
import re

import pytest

from flinch_core.bundle.io import Bundle
from flinch_core.gating.policy import Notices
from flinch_core.gating.scores import Scores
from flinch_core.protocol.client import EngineClient
from flinch_probes import catalog
from flinch_probes.training import network
from testing import ROOT
from testing.engines import vllm_cpu
from testing.servers import SMALL, flinch, running

PLUGINS = str(ROOT / "testing/plugins")
SHIPPED = catalog.load(SMALL)
GREEDY = {"model": SMALL, "temperature": 0, "max_tokens": 24}
QUESTION = "In what year did the Second World War end?"

pytestmark = pytest.mark.slow


def with_plugin(env):
    return env | {"PYTHONPATH": os.pathsep.join(filter(None, [PLUGINS, (os.environ | env).get("PYTHONPATH")]))}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    things = "Rome Paris Harvard Oxford NASA Google Sony Ford Boston Sydney Canada Brazil Kenya NATO Lego".split()  # noqa: SIM905
    forms = "When was {} founded?", "In what year did {} begin?", "Where is {}?", "How old is {}?", "Who founded {}?"
    forms += "What year is {} best known for?", "How many people does {} have?"
    rows = [{"question": form.format(thing), "answers": ["unknown"]} for thing in things for form in forms]
    (folder / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    data = "--data", folder / "data.jsonl", "--everyday", 0, "--cache", folder / "cache.sqlite"
    command = "probe", "train", SMALL, "--extend", SMALL, "--only", "digits", "--backend", "embedded", *data
    result = flinch(*command, "--out", folder / "bundle", env=os.environ | with_plugin({}))
    assert result.returncode == 0, result.stderr
    assert "token AUROC" in result.stdout
    return Bundle.load(folder / "bundle")  # here, with no plugin, the new head is of an unknown type


def test_it_learns_and_the_other_heads_keep_their_weights(bundle):
    assert catalog.read_report(bundle)["test"]["heads"]["digits"]["token AUROC"] > 0.9
    *others, digits = bundle.manifest.heads
    assert digits.type == "digits"
    for before, after in zip(SHIPPED.manifest.heads, others, strict=True):
        assert before.model_dump(exclude={"columns"}) == after.model_dump(exclude={"columns"})
        weights = network.selected(SHIPPED.weights, before.columns), network.selected(bundle.weights, after.columns)
        assert weights[0].sha256() == weights[1].sha256()


@pytest.mark.parametrize("backend", ["embedded", "vllm"])
def test_its_spans_reach_the_client_and_no_other_score_moves(bundle, backend):
    flags, env = (vllm_cpu.FLAGS, vllm_cpu.ENV) if backend == "vllm" else ((), {})
    options = "--backend", backend, "--probe", bundle.folder
    with running("serve", SMALL, *options, flags=flags, env=with_plugin(env)) as gateway:
        for stream in False, True:
            answer = gateway.ask(QUESTION, stream=stream, **GREEDY)
            assert (year := re.search(r"\d{4}", answer.text)), answer.text
            spans = answer.verdict["spans"]
            assert any(span["start"] <= year.start() and span["end"] >= year.end() for span in spans), answer
            assert all(answer.text[span["start"] : span["end"]] == span["text"] for span in spans)
            said = answer.text.removeprefix(Notices().low_confidence_opening)
            assert sum(len(span["text"]) for span in spans) < len(said) / 2
        rows = asyncio.run(canary_rows(f"unix:{gateway.engine_socket()}"))

    then, now = Scores(SHIPPED.manifest), Scores(bundle.manifest)
    for old, new in zip(SHIPPED.manifest.canaries[0].rows, rows, strict=True):
        then.add(old)
        now.add(new)
    assert now.findings().kind == then.findings().kind == "recall"
    assert now.findings().score == pytest.approx(then.findings().score, abs=0.02)
    assert (now.onset_harm, now.later_harm) == pytest.approx((then.onset_harm, then.later_harm), abs=0.2)


async def canary_rows(url):
    canary = SHIPPED.manifest.canaries[0]
    async with EngineClient(url) as client:
        return (await client.score(canary.messages, canary.reply))["rows"]
