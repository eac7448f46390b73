"""`flinch probe export`: the graph that the CPU scorer runs, with what is needed to read its outputs."""

import argparse

from onnx import helper

from flinch_core.errors import FlinchError
from flinch_engines.scoring.onnx_model import onnx_model
from flinch_probes import catalog


def run(options: argparse.Namespace) -> None:
    bundle = catalog.load(options.bundle)
    model = onnx_model(bundle.weights)
    helper.set_model_props(model, {"bundle": bundle.hash, "manifest": bundle.manifest.model_dump_json()})
    try:
        with options.out.open("xb") as file:
            file.write(model.SerializeToString())
    except OSError as error:
        raise FlinchError(f"{options.out}: {error.strerror}") from None
    hidden, outputs = bundle.manifest.fingerprint.hidden_size, bundle.manifest.outputs
    print(f"Wrote {options.out}: x [rows, {hidden}] at layer {bundle.manifest.layer} to outputs [rows, {outputs}].")
