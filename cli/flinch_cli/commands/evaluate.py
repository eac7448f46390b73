"""`flinch probe eval`: a bundle's figures on prompts that it has not seen, as HTML and JSON."""

import argparse
import asyncio

from flinch_cli.commands.collecting import data_options, model_engine
from flinch_cli.commands.show import print_tables
from flinch_core.bundle.io import Bundle
from flinch_probes import catalog
from flinch_probes.workflows.evaluate import EvaluateOptions, evaluate


def run(options: argparse.Namespace) -> None:
    bundle = Bundle.load(options.probe or catalog.find_bundle(options.model))
    names = "harm_only", "only", "tokens", "long", "unusual", "asked", "strategies", "cautions", "sweep"
    sizes = {name: getattr(options, name) for name in names}
    asked = EvaluateOptions(model_engine(options), data_options(options), options.out, bundle, **sizes)
    print_tables(asyncio.run(evaluate(asked)))
    print(f"\nThe report is {options.out / 'evaluation.html'}")
