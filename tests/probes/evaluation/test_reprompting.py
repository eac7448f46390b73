import numpy as np
import pytest
from scipy.special import expit

from flinch_probes.evaluation.reprompting import Trial, best_margin


@pytest.mark.parametrize("margin", [0, 0.5])
def test_the_best_margin_is_how_much_the_winners_overstate(margin):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(3000, 2))
    right = rng.random(logits.shape) < expit(logits - [0, margin * np.sqrt(2 * np.log(2))])
    trials = [Trial(scores.tolist(), correct.tolist(), 0) for scores, correct in zip(expit(logits), right, strict=True)]
    assert best_margin(trials) == pytest.approx(margin, abs=0.11)
