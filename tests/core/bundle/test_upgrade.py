"""A bundle of format 1, which version 0.1.0 trained and then extended with a head named `harm`."""

import json

from flinch_core.bundle.io import MANIFEST, Bundle
from flinch_core.protocol.contract import Handshake
from testing import released

FOLDER = released.FOLDER / "bundle"
HASH, *VERDICTS = (released.FOLDER / "verdicts.txt").read_text().splitlines()


def test_it_keeps_its_hash_and_gives_the_verdicts_that_it_gave():
    bundle = Bundle.load(FOLDER)
    assert bundle.hash == HASH
    assert released.verdicts(bundle.manifest) == VERDICTS


def test_it_opens_whole():
    old, new = json.loads((FOLDER / MANIFEST).read_bytes()), Bundle.load(FOLDER).manifest.model_dump()
    assert old["format"] == 1
    assert all(new[name] == old[name] for name in old.keys() - {"format", "harm", "kind", "correctness"})
    tables = {head["kind"]: head["table"] for head in new["heads"] if head["type"] == "correctness"}
    assert tables == {kind: head["table"] for kind, head in old["correctness"].items()} and "harm" in tables


def test_an_engine_of_that_version_is_understood():
    old = json.loads((FOLDER / MANIFEST).read_bytes())
    hello = {"engine": "vllm", "model": "m", "fingerprint": old["fingerprint"], "layer": old["layer"], "bundle": HASH}
    handshake = Handshake.model_validate(hello | {"contract": 1, "serves_residuals": False, "manifest": old})
    assert handshake.manifest == Bundle.load(FOLDER).manifest
