"""A model's shape, from config files in the forms in which they are published."""

import pytest
from transformers import AutoConfig

from flinch_core.errors import FlinchError
from flinch_engines.model_shape import fingerprint
from flinch_engines.process import model_files
from flinch_probes import catalog
from testing.bundles import SHAPE, random_bundle
from testing.servers import SMALL

GEMMA_3 = {
    "model_type": "gemma3",
    "text_config": {"model_type": "gemma3_text", "hidden_size": 2560, "num_hidden_layers": 34},
}


def test_what_a_file_leaves_out_comes_from_its_class():
    assert str(fingerprint("m", GEMMA_3)) == "gemma3_text, 34 layers of width 2560, 262208 tokens"
    assert fingerprint("m", {"model_type": "gpt2", "n_embd": 64, "n_layer": 3}).layers == 3


@pytest.mark.parametrize("model_type", ["gemma3n", "qwen4"])
def test_several_streams_are_refused(model_type):
    with pytest.raises(FlinchError, match=f"{model_type} has 4 residual streams"):
        fingerprint("m", AutoConfig.for_model(model_type).to_dict())


def test_a_shipped_bundle_matches_its_model():
    assert catalog.load(SMALL).manifest.fingerprint == model_files.fingerprint(SMALL)


@pytest.mark.parametrize(("in_bundle", "in_file"), [("transformer", "mistral"), ("qwen2_5_vl_text", "qwen2_5_vl")])
def test_a_bundle_that_has_vllms_name_for_the_type_still_matches(tmp_path, in_bundle, in_file):
    bundle = random_bundle(tmp_path / "bundle", SHAPE.model_copy(update={"model_type": in_bundle}))
    bundle.require_model("m", shape := SHAPE.model_copy(update={"model_type": in_file}))
    with pytest.raises(FlinchError, match="probe train"):
        bundle.require_model("m", shape.model_copy(update={"layers": 7}))
    assert not shape.matches(SHAPE)
