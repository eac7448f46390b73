"""Each family on official vLLM, from a tiny random model, against transformers' hidden states."""

from functools import partial

import pytest
from transformers import AutoConfig

from flinch_core.errors import FlinchError
from flinch_core.protocol.contract import HANDSHAKE_PATH, Handshake
from flinch_engines.process import model_files
from testing import ROOT
from testing.vllm_plugin.families import FAMILIES
from testing.vllm_plugin.harness import serve, together

SERVED = [model_type for model_type, family in FAMILIES.items() if not family.refusal]


@pytest.mark.vllm_modes
@pytest.mark.parametrize("model_type", SERVED)
def test_rows_match_transformers(vllm_home, forked, model_type):
    family = FAMILIES[model_type]
    flags = ["--enforce-eager", *family.flags, *(["--language-model-only"] if family.vision else [])]
    with serve(vllm_home, model_type, *flags, start=forked) as engine:
        ask = partial(engine.complete, max_tokens=4, temperature=1, seed=1)
        engine.assert_matches_transformers(
            *together(partial(ask, "A prompt that outruns the window."), partial(ask, "Hi"))
        )
        handshake = Handshake.model_validate_json(engine.http.get(HANDSHAKE_PATH).text)
    assert handshake.fingerprint == model_files.fingerprint(str(vllm_home / model_type))


@pytest.mark.parametrize("model_type", sorted(FAMILIES.keys() - SERVED))
def test_a_refusal_needs_only_the_config(tmp_path, model_type):
    AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    with pytest.raises(FlinchError, match=f"{model_type} has {FAMILIES[model_type].refusal}"):
        model_files.fingerprint(str(tmp_path))


def test_the_docs_table_is_these_families():
    rows = [
        f"| {name} | `{model_type}` | {kind} | {f'Refused: {refusal}' if refusal else 'Served'} |\n"
        for model_type, (name, kind, *_, refusal) in FAMILIES.items()
    ]
    assert f"|---|---|---|---|\n{''.join(rows)}\n" in (ROOT / "docs/vllm.md").read_text()
