import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flinch_core.gating import thresholds
from flinch_core.heads.correctness import CalibrationTable
from loadtests.dial_draws import trial
from testing.bundles import calibrated_manifest, make_manifest


def pool(size, seed=0):
    rng = np.random.default_rng(seed)
    confidence = rng.beta(1.2, 1.2, size).round(4)
    return confidence, rng.random(size) < confidence


@given(st.integers(1, 120).flatmap(lambda n: st.tuples(st.integers(0, n - 1), st.just(n))))
def test_at_the_bound_so_few_errors_have_a_chance_of_five_percent(counts):
    wrong, answers = counts
    rate = Fraction(thresholds.upper_bound(wrong, answers))
    chance = sum(math.comb(answers, k) * rate**k * (1 - rate) ** (answers - k) for k in range(wrong + 1))
    assert float(chance) == pytest.approx(0.05, rel=1e-3)


def test_the_bound_of_a_large_sample_is_the_normal_one():
    assert thresholds.upper_bound(200_000, 10**6) == pytest.approx(0.2 + 1.645 * 0.0004, abs=2e-6)
    assert thresholds.upper_bound(7, 7) == 1


@given(st.lists(st.tuples(st.integers(0, 10_000), st.booleans()), min_size=1), st.integers(0, 100))
def test_a_table_counts_what_the_gate_would_pass(answers, step):
    confidence, correct = [value / 10_000 for value, _ in answers], [right for _, right in answers]
    point = thresholds.point(thresholds.tabulate(confidence, correct), step / 100)
    passed = [right for value, right in zip(confidence, correct, strict=True) if value >= step / 100]
    assert (point.threshold, point.passed, point.wrong) == (step / 100, len(passed), passed.count(False))


@pytest.mark.parametrize("target", [0.01, 0.05, 0.2])
def test_a_target_gets_the_lowest_threshold_whose_bound_meets_it(target):
    table = thresholds.tabulate(*pool(1000))
    threshold = thresholds.lowest_threshold(table, target)
    assert (
        thresholds.point(table, threshold).upper_bound
        <= target
        < thresholds.point(table, threshold - 0.005).upper_bound
    )


@pytest.mark.parametrize("target", [0.02, 0.05])
def test_the_target_holds_in_95_draws_of_100_and_still_passes_answers(target):
    result = trial(*pool(20_000), target, size=500, draws=400, seed=0)
    assert 0.94 <= result["held"] < 1
    assert result["passed_of_best"] > 0.6


def test_too_little_data_and_a_target_out_of_reach_are_refused():
    assert thresholds.lowest_threshold(thresholds.tabulate([0.9] * 149, [True] * 149), 0.02) == 0
    with pytest.raises(thresholds.TooFewLabels, match=r"at least 149 .* there are 148"):
        thresholds.lowest_threshold(thresholds.tabulate([0.9] * 148, [True] * 148), 0.02)
    with pytest.raises(thresholds.TooFewLabels):
        thresholds.lowest_threshold(thresholds.bundle_table(make_manifest()), 0.5)
    table = thresholds.tabulate([0.9] * 1000, [True] * 900 + [False] * 100)
    with pytest.raises(thresholds.TargetUnreachable, match=r"support is 0\.117"):
        thresholds.lowest_threshold(table, 0.05)
    assert thresholds.lowest_threshold(table, 0.117) == 0


def test_only_skilled_heads_count_towards_a_bundles_table():
    head = calibrated_manifest(100).correctness["recall"]
    heads = {"recall": head, "maths": head, "choice": head.model_copy(update={"validated": False})}
    doubled = CalibrationTable(**{name: [2 * count for count in counts] for name, counts in head.table})
    assert thresholds.bundle_table(make_manifest(correctness=heads)) == doubled


def test_recalibration_finds_the_true_scale():
    confidence, _ = pool(20_000)
    truth = np.array(list(map(thresholds.PlattScale(0.6, -1.0), confidence)))
    assert thresholds.PlattScale.fit(confidence, truth) == pytest.approx((0.6, -1), abs=0.002)


@pytest.mark.parametrize("correct", [[True] * 100, [False] * 100, [True] * 50 + [False] * 50])
def test_recalibration_keeps_the_order_whatever_the_labels(correct):
    scores = np.linspace(0, 1, 100).tolist()
    scaled = list(map(thresholds.PlattScale.fit(scores, correct), scores))
    assert scaled == sorted(scaled)
    assert np.mean(scaled) == pytest.approx(np.mean(correct), abs=0.06)


def test_drift_is_the_largest_gap_in_the_share_that_passes():
    table = thresholds.tabulate(*pool(5000))
    assert thresholds.drift(table, pool(500, seed=1)[0]) < 0.07
    assert thresholds.drift(thresholds.tabulate([0.2, 0.8], [True, True]), [0.2, 0.8, 0.8, 0.8]) == 0.25
