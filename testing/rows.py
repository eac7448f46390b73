"""Rows for the manifests of `bundles`."""

import math

from flinch_core.heads.category import CATEGORIES
from testing.bundles import KINDS


def row(kind="recall", confidence=0.95, onset=-5.0, later=-5.0):
    kinds = [8.0 if name == kind else 0.0 for name in KINDS]
    return [onset, 0.0, later, 0.0, *kinds, math.log(confidence / (1 - confidence)), 0.0, -0.5, 1.0]


def safety_row(category="other", crisis=False, **scores):
    """For `safety_manifest`."""
    *outputs, logprob, entropy = row(**scores)
    return [*outputs, 5.0 if crisis else -5.0, *(8.0 * (name == category) for name in CATEGORIES), logprob, entropy]


def asked_row(asked=-5.0, complies=3.0, later=-5.0, prompt=0.0):
    """For `asked_manifest`."""
    values = row("other", onset=asked, later=later)
    values[3], values[10] = complies, prompt
    return values


def checked_row(token=0.95, **scores):
    """For `checking_manifest`. `token` is the confidence of the token that the row predicts."""
    values = row(**scores)
    values[3] = math.log(token / (1 - token))
    return values
