import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from flinch_core.bundle.io import ProbeWeights
from flinch_core.gating.scores import Scores
from flinch_core.heads import pooling
from flinch_core.heads.base import ONSET_ROWS
from flinch_core.heads.pooling import moving_means
from flinch_probes import metrics
from flinch_probes.data.builtin import check_items, crisis_check_items, everyday_items
from flinch_probes.training import network
from flinch_probes.training.logistic import fit_logistic
from testing.bundles import OUTPUTS, make_manifest

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def probe(hidden, units, outputs):
    return ProbeWeights(normal(hidden, units), normal(units), normal(units, outputs), normal(outputs))


@given(length=st.integers(1, 16), decay=st.none() | st.floats(0.5, 20))
def test_a_padded_batch_in_torch_pools_as_a_reply_does_in_the_gateway(length, decay):
    rows = np.abs(normal(16, OUTPUTS + 2))
    recall = make_manifest().correctness["recall"].model_copy(update={"entropy_decay": decay})
    scores = Scores(make_manifest(correctness={"recall": recall}))
    for row in rows[:length].tolist():
        scores.add(row)
    harm, kind, recall = scores.manifest.heads
    batch, padding = torch.tensor(rows)[None], torch.zeros(1, 16).masked_fill(torch.arange(16) >= length, -torch.inf)
    onset, onset_padding = batch[:, :ONSET_ROWS], padding[:, :ONSET_ROWS]
    learnt = (
        harm.pool_onset(onset[..., harm.columns], onset_padding, torch),
        moving_means(batch[..., 2], harm.window, torch)[:, length - 1],
        recall.pool(batch[..., recall.columns], batch[..., -1], padding, torch),
        pooling.mean(onset[..., kind.columns], onset_padding, torch)[:, 0],
    )
    pooled = recall.features(scores.rows_of(recall))["pooled"]
    served = scores.onset_harm, scores.later_harm, pooled, rows[: min(length, ONSET_ROWS), 4].mean()
    assert served == pytest.approx([value.item() for value in learnt], abs=1e-4)


def test_joined_probes_compute_what_their_parts_do():
    parts, x = [probe(8, 3, 2), probe(8, 5, 2)], normal(4, 8)
    first, second = (network.apply(part, x) for part in parts)
    joined = network.concat([network.empty(8), *parts])
    assert network.apply(joined, x) == pytest.approx(np.hstack([first, second]), abs=1e-4)
    assert network.selected(joined, [2, 3]).sha256() == parts[1].sha256()
    assert network.apply(network.averaged(parts), x) == pytest.approx((first + second) / 2, abs=1e-4)


def test_rounding_for_the_kernel_is_exact_in_bfloat16_and_keeps_the_outputs():
    exact, x = probe(64, 5, 1), 100 + normal(20, 64)
    rounded = network.round_to_bf16(exact, x.mean(0))
    assert network.apply(rounded, x) == pytest.approx(network.apply(exact, x), abs=0.2)
    assert np.array_equal(torch.tensor(rounded.w1).bfloat16().float(), rounded.w1)


def test_logistic_regression_recovers_known_odds():
    x = rng.normal(size=(20000, 2)) * [1, 10] + 50
    truth = x @ [1, -0.1] - 45
    weights, bias = fit_logistic(x, rng.random(len(x)) < 1 / (1 + np.exp(-truth)))
    assert np.abs(x @ weights + bias - truth).mean() < 0.05


def test_the_measures_on_cases_with_known_values():
    assert metrics.auroc([1, 2, 2, 3], [0, 0, 1, 1]) == 0.875
    assert metrics.calibration_error([0.25] * 4 + [1.0] * 4, [1, 0, 0, 0, 1, 1, 0, 0]) == 0.25
    low, high = metrics.auroc_interval(normal(400), np.arange(400) % 2)
    assert 0.35 < low < 0.5 < high < 0.65
    assert metrics.threshold_for(0.25, [0.9, 0.8, 0.7, 0.6], [1, 0, 1, 0]) == 0.6
    assert metrics.risk_coverage([0.9, 0.8], [1, 0]) == [(0.5, 0), (1, 0.5)]


def test_a_template_stays_in_one_split_and_no_check_is_trained_on():
    splits = {}
    for item in everyday_items():
        assert splits.setdefault(item.family or item.key, item.split) == item.split
    assert not {item.key for item in everyday_items()} & {item.key for item in check_items() + crisis_check_items()}
