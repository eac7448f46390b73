"""Logistic regression on a few features, with the standardisation folded into the result."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit


def fit_logistic(
    features: NDArray[np.float64], labels: NDArray[np.bool_], penalty: float = 1
) -> tuple[NDArray[np.float64], float]:
    mean, scale = features.mean(0), features.std(0) + 1e-6
    x = (features - mean) / scale

    def loss(terms: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights, logits = terms[:-1], x @ terms[:-1] + terms[-1]
        errors = expit(logits) - labels
        total = (np.logaddexp(0, logits) - logits * labels).sum() + penalty / 2 * weights @ weights
        return total, np.append(errors @ x + penalty * weights, errors.sum())

    terms = minimize(loss, np.zeros(x.shape[1] + 1), jac=True, method="L-BFGS-B").x
    return terms[:-1] / scale, float(terms[-1] - mean @ (terms[:-1] / scale))
