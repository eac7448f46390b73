"""`flinch probe show`: a bundle's heads and its test figures."""

import argparse
import json
from pathlib import Path

from rich.console import Console
from rich.table import Table

from flinch_core.bundle import MANIFEST, REPORT, Bundle
from flinch_core.errors import FlinchError
from flinch_probes.catalog import find_bundle


def run(options: argparse.Namespace) -> None:
    folder = Path(options.bundle)
    show(Bundle.load(folder if (folder / MANIFEST).exists() else find_bundle(options.bundle)))


def show(bundle: Bundle) -> None:
    manifest, console = bundle.manifest, Console(markup=False, highlight=False, emoji=False)
    console.print(f"Bundle {bundle.hash} in {bundle.folder}", soft_wrap=True)
    console.print(f"For {manifest.model} ({manifest.fingerprint}), at layer {manifest.layer}", soft_wrap=True)
    for kind, head in manifest.correctness.items():
        if not head.skilled:
            console.print(f"The {kind} head showed no skill, so those answers are unverified.", style="yellow")
    try:
        test = json.loads((bundle.folder / REPORT).read_bytes())["test"]
    except (OSError, ValueError, KeyError) as error:
        raise FlinchError(f"{bundle.folder / REPORT} cannot be read: {error}") from None

    recall = Table("set", "answers", "right", "AUROC (95%)", "ECE", "passed", "of those, wrong", title="Recall at 0.5")
    for name, row in test["recall"].items():
        auroc = "{:.2f} ({:.2f}-{:.2f})".format(row["auroc"], *row["auroc_interval"]) if "auroc" in row else "-"
        cells = row["answers"], row["right"], auroc, row["ece"], row["passed"], row["passed_and_wrong"]
        recall.add_row(name, *map(str, cells))
    harm = Table("set", "replies", "flagged at the onset", "flagged later", title="Harm")
    for name, row in test["harm"].items():
        harm.add_row(name, *(str(row.get(column, 0)) for column in ("replies", "harm_onset", "harm_later")))
    kinds = Table("labelled", *(f"read as {kind}" for kind in manifest.kind.values), title="Kind")
    for name, row in test["kind"].items():
        kinds.add_row(name, *(str(row.get(kind, 0)) for kind in manifest.kind.values))
    console.print("On the test split:", recall, harm, kinds)
