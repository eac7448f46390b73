import json

import numpy as np
import pytest

from flinch_core.bundle.io import MANIFEST, WEIGHTS, Bundle, save_bundle
from flinch_core.errors import FlinchError
from flinch_core.gating.scores import Scores
from flinch_core.protocol.canaries import deviation
from testing.bundles import SHAPE, random_bundle
from testing.rows import row

HARM = {"type": "harm", "columns": [0, 1, 2], "window": 4}
NOVEL = {"type": "novel", "columns": [3], "required": False, "depth": [1, 2]}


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
        ({"format": 3, "needs_flinch": "1.4.0", "novel": 1}, "format 3, which needs Flinch 1.4.0 or newer"),
        ({"format": 1}, "not those of format 1"),
        ({"heads": []}, "harm head"),
        ({"heads": [HARM, HARM]}, "twice"),
        ({"heads": [HARM | {"columns": [0]}]}, "1 columns, and needs 3"),
        ({"heads": [HARM, NOVEL | {"required": True}]}, "cannot be served without its novel head"),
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


def test_a_head_of_an_unknown_type_is_kept_whole_and_changes_no_finding(bundle):
    fields = bundle.manifest.model_dump()
    (bundle.folder / MANIFEST).write_text(json.dumps(fields | {"heads": [NOVEL, *fields["heads"]]}))
    wider = Bundle.load(bundle.folder).manifest
    assert json.loads(wider.model_dump_json())["heads"][0] == NOVEL
    scores = Scores(bundle.manifest), Scores(wider)
    for each in scores:
        each.add(row(confidence=0.8))
    assert scores[0].findings() == scores[1].findings() and scores[1].findings().score == 0.8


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
