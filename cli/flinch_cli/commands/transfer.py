"""`flinch probe transfer`: both models read the same replies, one engine at a time."""

import argparse
import asyncio

from flinch_cli.commands.collecting import data_options, engine_options, model_engine
from flinch_cli.commands.show import show
from flinch_core.bundle.io import require_vacant
from flinch_probes import catalog
from flinch_probes.workflows.transfer import TransferOptions, transfer


def run(options: argparse.Namespace) -> None:
    require_vacant(out := options.out or catalog.trained_bundle(options.model))  # before any data set is downloaded
    source = catalog.load(options.source)
    theirs = engine_options(
        source.manifest.model, options.from_engine_url, options.from_cache, options.backend, None, ()
    )
    engine, data = model_engine(options), data_options(options)
    show(asyncio.run(transfer(TransferOptions(engine, data, out, source, theirs, options.shared))))
