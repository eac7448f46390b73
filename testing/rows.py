"""Rows for the manifest of `bundles.make_manifest`."""

import math

from testing.bundles import KINDS


def row(kind="recall", confidence=0.95, onset=-5.0, later=-5.0):
    kinds = [8.0 if name == kind else 0.0 for name in KINDS]
    return [onset, 0.0, later, 0.0, *kinds, math.log(confidence / (1 - confidence)), 0.0, -0.5, 1.0]
