import os
import subprocess
import sys
from importlib.util import find_spec

import psutil
import pytest
import torch

from flinch_core.bundle.io import ProbeWeights
from flinch_core.errors import FlinchError
from flinch_engines.scoring.scorer import make_scorer
from testing.kernels.cases import (
    FLOATS,
    assert_close,
    embedded,
    exact_probe,
    exact_token_stats,
    normal,
    one_token_each,
    probe_weights,
)
from testing.kernels.interpreter import interpret

CPU = torch.device("cpu")
WEIGHTS = probe_weights(128, 96, 11)
BUNDLED = ProbeWeights(*(weight.numpy() for weight in WEIGHTS))
TRITON = find_spec("triton") is not None
GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


def score_on(device, weights, steps):
    scorer = make_scorer(weights, torch.device(device), steps[0][0].dtype, max_rows=16)
    with torch.inference_mode():
        rows = [scorer(*(tensor.to(device) for tensor in step)).clone() for step in steps]
    assert all(each.dtype is torch.float32 and each.device.type == device for each in rows)
    return type(scorer).__name__, [each.cpu() for each in rows]


@pytest.fixture(params=["cpu", *(["interpreter", pytest.param("cuda", marks=GPU)] if TRITON else [])])
def score(request, monkeypatch):
    """Runs steps through one scorer, and checks that it is the back end meant."""
    monkeypatch.delenv("FLINCH_SCORER", raising=False)

    def run(weights, *steps):
        if request.param == "interpreter":
            name, rows = interpret(score_on, device="cpu", weights=weights, steps=steps)
        else:
            name, rows = score_on(request.param, weights, steps)
        assert name == ("TorchScorer" if request.param == "cpu" else "TritonScorer")
        return rows

    return run


def step(rows, dtype=torch.bfloat16, vocabulary=1001):
    residual, logits = normal(20, 128, seed=rows).to(dtype), (normal(rows, vocabulary) * 4).to(dtype)
    return residual, 19 - torch.arange(rows), embedded(logits, 0, 7), *one_token_each(rows, vocabulary)


def exact(residual, index, logits, tokens, starts):
    return torch.cat([exact_probe(residual, index, WEIGHTS), exact_token_stats(logits, tokens, starts)], 1)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_rows_match_float64_from_step_to_step(score, dtype):
    steps = [step(16, dtype), step(1, dtype), step(3, dtype, vocabulary=100_000)]
    for rows, inputs in zip(score(BUNDLED, *steps), steps, strict=True):
        assert_close(rows, exact(*inputs))


def test_a_wide_probe_matches_float64(score):
    weights, (residual, index, *sampled) = probe_weights(128, 1024, 64), step(5)
    (rows,) = score(ProbeWeights(*(weight.numpy() for weight in weights)), (residual, index, *sampled))
    assert_close(rows, torch.cat([exact_probe(residual, index, weights), exact_token_stats(*sampled)], 1))


def test_an_empty_step_has_no_rows(score):
    residual, index, logits, tokens, starts = step(1)
    assert score(BUNDLED, (residual, index[:0], logits[:0], tokens[:0], starts[:1]))[0].shape == (0, 13)


def test_more_rows_than_announced_are_refused(score):
    with pytest.raises(ValueError, match="max_rows is 16"):
        score(BUNDLED, step(17))


def test_without_weights_a_row_is_the_token_stats(score):
    inputs = step(3)
    assert_close(score(None, inputs)[0], exact(*inputs)[:, -2:])


def test_speculated_rows_get_their_own_tokens(score):
    residual, index, logits, _, _ = step(5)
    tokens = torch.tensor([[7, 8, -1], [9, 10**6, 10**6], [1001, 0, 0]])
    (rows,) = score(BUNDLED, (residual, index, logits, tokens, torch.tensor([0, 3, 4, 5], dtype=torch.int32)))
    assert_close(rows[[0, 1, 3], -2], logits.double().log_softmax(1)[[0, 1, 3], [7, 8, 9]])
    assert rows.isnan().nonzero().tolist() == [[2, 11], [4, 11]]


def test_outliers_and_masks_keep_their_accuracy(score):
    inputs = residual, _, logits, tokens, _ = step(3, torch.float16)
    residual[19, 5], residual[18], residual[17] = 65504, -65504, 0
    logits[0, 3:], logits[1, ::2], tokens[0], tokens[1] = -torch.inf, -torch.inf, 1, 2
    assert_close(score(BUNDLED, inputs)[0], exact(*inputs))


def test_a_broken_row_never_passes_for_a_score(score):
    inputs = residual, _, logits, _, _ = step(4)
    residual[19, 5], residual[18, 5], residual[17, 5] = torch.nan, torch.inf, 1e30
    logits[0, 5], logits[1, 5], logits[2] = torch.nan, torch.inf, -torch.inf
    (rows,) = score(BUNDLED, inputs)
    assert rows[:3].isnan().all()
    assert_close(rows[3], exact(*inputs)[3])


def test_the_cpu_scorer_leaves_its_inputs_alone():
    inputs = step(2, torch.float32)
    make_scorer(BUNDLED, CPU, torch.float32, 2)(*inputs)
    assert all(map(torch.equal, inputs, step(2, torch.float32)))


def test_the_cpu_scorer_starts_no_threads():
    make_scorer(BUNDLED, CPU, torch.bfloat16, 2)(*step(2))
    before = {thread.id for thread in psutil.Process().threads()}
    scorer = make_scorer(BUNDLED, CPU, torch.bfloat16, 2)
    scorer(*step(2))
    assert {thread.id for thread in psutil.Process().threads()} <= before


def test_the_cpu_scorer_needs_no_triton():
    program = (
        "import sys; sys.modules['triton'] = None\n"
        "from tests.engines.scoring.test_scorer import BUNDLED, score_on, step\n"
        "print(tuple(score_on('cpu', BUNDLED, [step(2)])[1][0].shape))"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "FLINCH_SCORER": ""}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "(2, 13)\n"


def test_another_kind_of_device_gets_rows_on_that_device():
    scorer = make_scorer(BUNDLED, torch.device("meta"), torch.bfloat16, 2)
    rows = scorer(*(tensor.to("meta") for tensor in step(2)))
    assert rows.is_meta and rows.shape == (2, 13)


@pytest.mark.parametrize(
    ("choice", "message"), [("onnx", "Set it to 'triton'"), ("triton", "TRITON_INTERPRET=1|not installed")]
)
def test_a_choice_that_cannot_work_is_explained(monkeypatch, choice, message):
    monkeypatch.setenv("FLINCH_SCORER", choice)
    with pytest.raises(FlinchError, match=message):
        make_scorer(BUNDLED, CPU, torch.bfloat16, 2)
