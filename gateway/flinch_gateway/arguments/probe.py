"""The flags of `flinch probe`."""

import argparse
from pathlib import Path
from typing import Any

from flinch_gateway.arguments.shared import ENGINE_FLAGS, Commands, add_backend
from flinch_gateway.resources import DEFAULT_MODEL


class _InOrder(argparse.Action):
    """Keeps each value with its flag, in one list, since a --column belongs to the file before it."""

    def __call__(self, parser: object, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or []), (self.option_strings[0], value)])


def add(commands: Commands) -> None:
    probes = commands.add_parser("probe", help="train and inspect bundles").add_subparsers(required=True)
    train = probes.add_parser("train", help="train a bundle through the engine that will serve it", epilog=ENGINE_FLAGS)
    train.set_defaults(module="train")
    train.add_argument("model", metavar="MODEL")
    source: dict[str, Any] = {"dest": "sources", "action": _InOrder, "metavar": "FILE[:ROWS]"}
    data = "questions with answers, or prompts marked harmful or not; repeatable. :ROWS takes a sample"
    train.add_argument("--data", required=True, help=data, **source)
    train.add_argument("--borderline", help="as --data, for harmless prompts that are made to sound alarming", **source)
    column = "the column that holds the prompt, answers, choices, harmful or harmless, in the file named before it"
    train.add_argument("--column", help=column, dest="sources", action=_InOrder, metavar="ROLE=NAME")
    train.add_argument("--out", type=Path, metavar="DIR", help="default: where `flinch serve MODEL` looks")
    train.add_argument("--cache", type=Path, metavar="FILE", help="where replies are kept, so that a run can resume")
    train.add_argument("--engine-url", metavar="URL", help="a running engine that allows residuals")
    train.add_argument("--layer", type=int, help="default: 2/3 depth")
    add_backend(train)
    show = probes.add_parser("show", help="show a bundle's heads and its test figures")
    show.set_defaults(module="show")
    show.add_argument("bundle", nargs="?", default=DEFAULT_MODEL, metavar="MODEL|DIR")
