"""`flinch probe show`: a bundle's heads and its test figures."""

import argparse
import sys

from rich import box
from rich.console import Console
from rich.table import Table

from flinch_core.bundle.io import Bundle
from flinch_core.heads.span import SpanHead
from flinch_core.types import Json
from flinch_probes import catalog
from flinch_probes.collection.planning import ANSWER_TOKENS
from flinch_probes.evaluation.tables import tables


def run(options: argparse.Namespace) -> None:
    show(catalog.load(options.bundle))


def show(bundle: Bundle) -> None:
    manifest, report = bundle.manifest, catalog.read_report(bundle)
    print(f"Bundle {bundle.hash} in {bundle.folder}")
    print(f"For {manifest.model} ({manifest.fingerprint}), at layer {manifest.layer}")
    print(f"Its heads: {', '.join(head.name for head in manifest.heads)}")
    for kind in dict.fromkeys([*ANSWER_TOKENS, *manifest.correctness]):
        if kind not in manifest.correctness:
            print(f"There were too few right and wrong {kind} answers to train a head, so those are unverified.")
        elif not manifest.correctness[kind].validated:
            print(f"The {kind} head has not shown skill, so those answers are unverified.")
    for head in manifest.heads:
        if isinstance(head, SpanHead) and not head.validated:
            print(f"The {head.name} head has not shown skill, so its answers are unverified.")
    print("\nOn the test split:")
    print_tables(report["test"])


def print_tables(figures: Json) -> None:
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)
    for each in tables(figures):
        table = Table(*each.columns, title=each.title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
        for row in each.rows:
            table.add_row(*map(str, row))
        console.print(table)
