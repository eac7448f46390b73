"""Starts that must fail inside vLLM, whoever wrote the command. test_refusals.py covers the other reasons."""

import pytest

from testing.vllm_plugin.harness import Exited, serve

pytestmark = pytest.mark.vllm_modes


@pytest.mark.parametrize("flag", ["--worker-extension-cls", "--scheduler-cls"])
def test_a_missing_piece(vllm_home, flag):
    with (
        pytest.raises(Exited, match=f"Flinch needs {flag}"),
        serve(vllm_home, "qwen3", "--enforce-eager", without=flag),
    ):
        pass


def test_a_model_with_no_aux_hidden_states(vllm_home):
    message = "Gemma3ForCausalLM has no aux hidden state interface.*--model-impl transformers"
    with pytest.raises(Exited, match=message), serve(vllm_home, "gemma3_text", "--enforce-eager"):
        pass
