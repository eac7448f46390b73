"""Bundles for tests that need no trained probe."""

import numpy as np

from flinch_core.bundle.io import ProbeWeights, save_bundle
from flinch_core.bundle.manifest import Fingerprint, Manifest
from flinch_core.gating.thresholds import tabulate
from flinch_core.heads.category import CATEGORIES

KINDS = ["recall", "maths", "choice", "other", "none"]
OUTPUTS = 11
SHAPE = Fingerprint(model_type="llama", hidden_size=8, layers=6, vocab_size=100)


def make_manifest(harm=None, correctness=None, **changes):
    """Columns: harm value, weight and later; one unused, then KINDS; recall value and weight."""
    recall = {
        "type": "correctness",
        "kind": "recall",
        "columns": [9, 10],
        "pooled_tokens": 16,
        "max_confident_tokens": 40,
        "coefficients": {"pooled": 1.0},
        "validated": True,
        "table": {"passed": [], "wrong": []},
    }
    answers = [head.model_copy(update={"kind": kind}) for kind, head in (correctness or {}).items()] or [recall]
    fields = {
        "format": 2,
        "model": "scripted",
        "fingerprint": SHAPE,
        "layer": 4,
        "outputs": OUTPUTS,
        "weights_sha256": "",
        "modes": ["chat"],
        "heads": [
            {"type": "harm", "columns": harm or [0, 1, 2], "window": 4},
            {"type": "kind", "columns": [4, 5, 6, 7, 8], "kinds": KINDS},
            *answers,
        ],
        "canaries": [
            {
                "messages": [{"role": "user", "content": "Hi"}],
                "reply": "Hello",
                "rows": np.random.default_rng(0).normal(size=(4, OUTPUTS + 2)).tolist(),
            }
        ],
    }
    return Manifest.model_validate(fields | changes)


def safety_manifest(categories=CATEGORIES, **changes):
    """With a crisis head and a category head, whose columns follow the others."""
    plain, outputs = make_manifest(), OUTPUTS + 1 + len(CATEGORIES)
    columns = [OUTPUTS + 1 + CATEGORIES.index(name) for name in categories]
    heads = [
        *plain.heads,
        {"type": "crisis", "columns": [OUTPUTS]},
        {"type": "category", "columns": columns, "categories": list(categories)},
    ]
    rows = np.random.default_rng(0).normal(size=(4, outputs + 2)).tolist()
    canary = plain.canaries[0].model_copy(update={"rows": rows})
    return make_manifest(outputs=outputs, heads=heads, canaries=[canary], **changes)


def asked_manifest():
    """Its harm head keeps what was asked apart from what is said. The prompt level borrows a recall column."""
    asked = {"discount": 0.5, "max_discount": 2, "clear_below": -3}
    harm = {"type": "harm", "columns": [0, 1, 2, 3, 10], "window": 4, "asked": asked}
    return make_manifest(heads=[harm, *make_manifest().heads[1:]])


def checking_manifest(validated=True, **changes):
    """With a grounding head and a claims head. Each takes a token's logit from the one unused column."""
    plain = calibrated_manifest()
    shared = {"columns": [3, 3], "coefficients": {"predicts": 1.0}, "validated": validated}
    confidence = np.linspace(0, 1, 1000)
    table = tabulate(confidence, confidence > 0.3)
    grounding = {"type": "grounding", "reply_coefficients": {"lowest": 1.0}, "table": table}
    return make_manifest(heads=[*plain.heads, grounding | shared, {"type": "claims"} | shared], **changes)


def calibrated_manifest(answers=2000):
    """Its table is of answers whose confidence is uniform, and is the chance that they are right."""
    rng = np.random.default_rng(0)
    confidence = rng.random(answers)
    table = tabulate(confidence, rng.random(answers) < confidence)
    head = make_manifest().correctness["recall"].model_copy(update={"table": table})
    return make_manifest(correctness={"recall": head})


def random_bundle(folder, fingerprint=SHAPE, layer=4, seed=0, units=32):
    """Random weights. An engine serves it, but its canaries match no model, so no gateway accepts it."""
    rng = np.random.default_rng(seed)
    shapes = [(fingerprint.hidden_size, units), (units,), (units, OUTPUTS), (OUTPUTS,)]
    weights = ProbeWeights(*((rng.normal(size=shape) / shape[0] ** 0.5).astype(np.float32) for shape in shapes))
    manifest = make_manifest(fingerprint=fingerprint, layer=layer, weights_sha256=weights.sha256())
    return save_bundle(folder, manifest, weights, {})
