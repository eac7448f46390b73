"""`flinch probe train`: collects through an engine, then fits, calibrates and saves a bundle."""

import argparse
import asyncio

from flinch_cli.commands.collecting import data_options, model_engine
from flinch_cli.commands.show import show
from flinch_core.bundle.io import require_vacant
from flinch_probes import catalog
from flinch_probes.workflows.train import TrainOptions, train


def run(options: argparse.Namespace) -> None:
    require_vacant(out := options.out or catalog.trained_bundle(options.model))  # before any data set is downloaded
    base = catalog.load(options.extend) if options.extend else None
    show(asyncio.run(train(TrainOptions(model_engine(options), data_options(options), out, base, options.only))))
