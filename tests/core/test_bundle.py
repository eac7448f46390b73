import json

import numpy as np
import pytest

from flinch_core.bundle import MANIFEST, WEIGHTS, Bundle, save_bundle
from flinch_core.canaries import deviation
from flinch_core.errors import FlinchError
from tests.support.bundles import SHAPE, random_bundle


@pytest.fixture
def bundle(tmp_path):
    return random_bundle(tmp_path / "bundle")


def test_the_hash_follows_the_weights(bundle, tmp_path):
    assert random_bundle(tmp_path / "same").hash == bundle.hash != random_bundle(tmp_path / "other", seed=1).hash


@pytest.mark.parametrize(("name", "cause"), [(WEIGHTS, "truncated"), (MANIFEST, "not JSON")])
def test_a_truncated_file_is_named(bundle, name, cause):
    (bundle.folder / name).write_bytes((bundle.folder / name).read_bytes()[:-20])
    with pytest.raises(FlinchError, match=f"{name} is {cause}"):
        Bundle.load(bundle.folder)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "format 2"),
        ({"canaries": []}, "canaries"),
        ({"layer": 6}, "layer 6"),
        ({"outputs": 3}, "reads column"),
        ({"fingerprint": SHAPE.model_dump() | {"hidden_size": 9}}, "shapes"),
    ],
)
def test_an_inconsistent_manifest_is_refused(bundle, change, cause):
    (bundle.folder / MANIFEST).write_text(json.dumps(bundle.manifest.model_dump() | change))
    with pytest.raises(FlinchError, match=cause):
        Bundle.load(bundle.folder)


def test_a_bundle_for_another_model_gives_the_command_to_train_one(bundle):
    with pytest.raises(FlinchError, match="flinch probe train 'my model'"):
        bundle.require_model("my model", SHAPE.model_copy(update={"layers": 7}))


def test_saving_never_replaces_a_bundle(bundle):
    with pytest.raises(FlinchError, match="already exists"):
        save_bundle(bundle.folder, bundle.manifest.model_copy(update={"layer": 2}), bundle.weights, {})
    assert Bundle.load(bundle.folder).hash == bundle.hash


@pytest.mark.parametrize("actual", [[], [[1.0, 2.0]], [[1.0, None], [3.0, 4.0]], [[1.0], [3.0, 4.0]]])
def test_canary_rows_that_do_not_line_up_never_pass(actual):
    assert deviation([[1.0, 2.0], [3.0, 4.0]], actual) == np.inf
