"""Starts that must fail inside vLLM, whoever wrote the command. test_startup_checks.py covers the other reasons."""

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


def test_a_model_that_cannot_be_tapped_is_refused_before_its_weights_load(vllm_home, forked):
    """The override makes vLLM build another model than config.json describes."""
    flags = "--enforce-eager", '--hf-overrides={"num_hidden_layers": 5}'
    message = "cannot tap MixtralForCausalLM: it has no list of 6 decoder layers"
    with pytest.raises(Exited, match=message) as exited, serve(vllm_home, "mixtral", *flags, start=forked):
        pass
    assert "initialize_model" in str(exited.value) and "Loading weights took" not in str(exited.value)
