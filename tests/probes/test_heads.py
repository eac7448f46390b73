import numpy as np
import pytest
import torch

from flinch_core.pooling import Scores
from flinch_probes import heads
from flinch_probes.collect import Collected
from flinch_probes.linear import Linear
from flinch_probes.logistic import fit_logistic
from flinch_probes.measures import auroc, auroc_interval, calibration_error
from tests.support.bundles import OUTPUTS, make_manifest

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("length", [1, 6, 16])
def test_training_pools_as_the_gateway_does(length):
    reply = Collected("", np.abs(normal(length, 2)), normal(length, 8).astype(np.float16))
    linear = Linear(normal(8, OUTPUTS), normal(OUTPUTS))
    linear.weight[:, [1, 10]] = 0
    scores = Scores(make_manifest(harm={"value": 0, "weight": 1, "later": 2, "window": heads.WINDOW}))
    for row in reply.rows(linear):
        scores.add(row)
    pooled = heads.Pooled.of(None, reply)
    served = scores.onset_harm, scores.later_harm, scores.answers["recall"].features()["pooled"]
    assert served == pytest.approx(
        (linear(pooled.onset)[0], linear(pooled.windows[-1])[2], linear(pooled.answer)[9]), abs=1e-4
    )


def test_the_probe_computes_the_heads_with_weights_that_bfloat16_holds_exactly():
    linear, x = Linear(normal(64, 5), normal(5)), 100 + normal(20, 64)
    w1, b1, w2, b2 = heads.as_probe(linear, x.mean(0))
    assert np.maximum(x @ w1 + b1, 0) @ w2 + b2 == pytest.approx(linear(x), abs=0.1)
    assert np.array_equal(torch.tensor(w1).bfloat16().float(), w1)


def test_logistic_regression_recovers_known_odds():
    x = normal(20000, 2) * np.float32([1, 10]) + 50
    truth = Linear(np.float32([[1.0], [-0.1]]), np.float32([-45]))
    labels = rng.random(len(x)) < 1 / (1 + np.exp(-truth(x)[:, 0]))
    assert np.abs(fit_logistic(x, labels, 0.01)(x) - truth(x)).mean() < 0.05


def test_the_measures_on_cases_with_known_values():
    assert auroc([1, 2, 2, 3], [0, 0, 1, 1]) == 0.875
    assert calibration_error([0.25] * 4 + [1.0] * 4, [1, 0, 0, 0, 1, 1, 0, 0]) == 0.25
    low, high = auroc_interval(normal(400), np.arange(400) % 2)
    assert 0.35 < low < 0.5 < high < 0.65
