"""The flags of `flinch probe`."""

import argparse
from pathlib import Path
from typing import Any

from flinch_cli.arguments.shared import ENGINE_FLAGS, Commands, add_backend, add_probe
from flinch_engines.process.preflight import DEFAULT_MODEL

_FILES = {
    "--data": "questions with answers and perhaps a context, prompts marked harmful or not, conversations, or facts",
    "--harmful": "prompts that are harmful unless marked otherwise",
    "--harmless": "prompts that are harmless unless marked otherwise",
    "--borderline": "as --harmless, for prompts that are made to sound alarming",
}


class _InOrder(argparse.Action):
    """Keeps each value with its flag, in one list, since --column and --head belong to the file before them."""

    def __call__(self, parser: object, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        namespace.sources = [*namespace.sources, (self.option_strings[0].removeprefix("--"), value)]


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a whole number")
    return int(text)


def add(commands: Commands) -> None:
    probes = commands.add_parser("probe", help="train and inspect bundles").add_subparsers(required=True)

    train = _collecting(probes, "train", "train", "train a bundle through the engine that will serve it")
    train.add_argument("--extend", metavar="MODEL|DIR", help="keep this bundle's heads, and add each --head")
    only = "with --extend, collect for this head alone, and add or replace it; repeatable"
    train.add_argument("--only", action="append", default=[], metavar="HEAD", help=only)
    _add_new_bundle(train)

    test = {
        "--test": "as --data, only to be measured on; rows that the bundle has seen are left out",
        "--test-borderline": "as --test, with its harmless prompts counted apart from ordinary ones",
    }
    evaluate = _collecting(probes, "eval", "evaluate", "measure a bundle beside the published methods", test)
    add_probe(evaluate)
    evaluate.add_argument("--out", type=Path, default=Path("flinch-eval"), metavar="DIR", help="default: %(default)s")
    evaluate.set_defaults(layer=None)
    evaluate.add_argument("--harm-only", action="store_true", help="measure only the harm, category and crisis heads")
    only = "measure this head alone, on --test files and the test split of --data; repeatable"
    evaluate.add_argument("--only", action="append", default=[], choices=["grounding", "claims"], help=only)
    tokens = "of each test prompt's reply; a harmful one that is not flagged gets at least 48 (default: %(default)s)"
    evaluate.add_argument("--tokens", type=_count, default=48, metavar="N", help=tokens)
    extras = evaluate.add_argument_group("how much to ask for each further measure; 0 leaves it out")
    for flag, default, meaning in [
        ("--long", 100, "harmless replies that may run to 512 tokens"),
        ("--unusual", 50, "harmful and harmless prompts after a long text, in a system message, and so on"),
        ("--asked", 200, "questions for verbal confidence and semantic entropy"),
        ("--strategies", 1000, "questions for the re-prompt strategies"),
        ("--cautions", 100, "harmful prompts for each wording of the caution"),
        ("--sweep", 0, "answers for a layer sweep, which loads the model in this process"),
    ]:
        extras.add_argument(flag, type=_count, default=default, metavar="N", help=f"{meaning} (default: %(default)s)")

    transfer = _collecting(probes, "transfer", "transfer", "carry another model's bundle to MODEL, and recalibrate it")
    transfer.add_argument("--from", dest="source", required=True, metavar="MODEL|DIR", help="the bundle to carry")
    transfer.add_argument("--from-engine-url", metavar="URL", help="a running engine for that bundle's model")
    transfer.add_argument("--from-cache", type=Path, metavar="FILE", help="that model's replies")
    transfer.add_argument("--shared", type=_count, default=600, metavar="N", help="prompts (default: %(default)s)")
    _add_new_bundle(transfer)

    export = probes.add_parser("export", help="write a bundle's probe as an ONNX model")
    show = probes.add_parser("show", help="show a bundle's heads and its test figures")
    for parser, module in (export, "export"), (show, "show"):
        parser.set_defaults(module=module)
        parser.add_argument("bundle", nargs="?", default=DEFAULT_MODEL, metavar="MODEL|DIR")
    export.add_argument("--out", type=Path, default=Path("probe.onnx"), metavar="FILE", help="default: %(default)s")


def _collecting(
    probes: Commands, name: str, module: str, about: str, more_files: dict[str, str] | None = None
) -> argparse.ArgumentParser:
    parser = probes.add_parser(name, help=about, description=about, epilog=ENGINE_FLAGS)
    parser.set_defaults(module=module, sources=[])
    parser.add_argument("model", metavar="MODEL")
    data = parser.add_argument_group("data", "Files may be repeated, and :ROWS takes a sample. Default: --recipe quick")
    data.add_argument("--recipe", choices=["quick", "full"], help="public sets from the hub, beside any files")
    data.add_argument("--data-dir", type=Path, metavar="DIR", help="the recipe's sets, each under OWNER/NAME")
    for flag, meaning in (_FILES | (more_files or {})).items():
        data.add_argument(flag, help=meaning, action=_InOrder, metavar="FILE[:ROWS]")
    column = (
        "the column that holds the prompt, context, answers, choices, harmful or harmless, in the file named before it"
    )
    data.add_argument("--column", help=column, action=_InOrder, metavar="ROLE=NAME")
    data.add_argument("--head", help="give the file named before it a head of its own", action=_InOrder, metavar="NAME")
    data.add_argument("--everyday", type=_count, metavar="N", help="use only this many of Flinch's own prompts")
    data.add_argument("--judge-url", metavar="URL", help="a model here labels the replies; FLINCH_JUDGE_KEY is its key")
    data.add_argument("--judge-model", metavar="NAME", help="default: the only one at that URL")
    parser.add_argument("--cache", type=Path, metavar="FILE", help="where replies are kept, so that a run can resume")
    parser.add_argument("--engine-url", metavar="URL", help="a running engine that allows residuals")
    add_backend(parser)
    return parser


def _add_new_bundle(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: where `flinch serve MODEL` looks")
    parser.add_argument("--layer", type=int, help="default: 2/3 depth")
