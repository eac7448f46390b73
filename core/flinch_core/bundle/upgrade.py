"""Reads a manifest of format 1 as format 2. Its file is left as it is, so the bundle keeps its hash."""

from typing import Any

_RENAMED = {
    "span": "pooled_tokens",
    "longest": "max_confident_tokens",
    "patience": "entropy_decay",
    "skilled": "validated",
}


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    try:
        harm, kinds = manifest["harm"], manifest["kind"]["values"]
        heads = [
            {"type": "harm", "columns": [harm["value"], harm["weight"], harm["later"]], "window": harm["window"]},
            # It also named a column of pooling weights, which was zero in every bundle.
            {"type": "kind", "columns": list(kinds.values()), "kinds": list(kinds)},
            *(_correctness_head(kind, head) for kind, head in manifest["correctness"].items()),
        ]
    except (KeyError, TypeError, AttributeError):
        raise ValueError("its harm, kind and correctness heads are not those of format 1") from None
    rest = {name: value for name, value in manifest.items() if name not in ("harm", "kind", "correctness")}
    return rest | {"format": 2, "heads": heads}


def _correctness_head(kind: str, head: dict[str, Any]) -> dict[str, Any]:
    settings = {_RENAMED.get(name, name): value for name, value in head.items() if name not in ("value", "weight")}
    return {"type": "correctness", "kind": kind, "columns": [head["value"], head["weight"]], **settings}
