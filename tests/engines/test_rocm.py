"""What is chosen on an AMD GPU. No test has one, so its device file and its build of torch are stand-ins."""

from importlib.machinery import ModuleSpec

import pytest
import torch

from flinch_cli import engine_plan
from flinch_core.errors import FlinchError
from flinch_engines.process import preflight
from flinch_engines.scoring.scorer import make_scorer
from flinch_engines.scoring.torch_scorer import TorchScorer
from testing.servers import SMALL


@pytest.mark.parametrize(
    ("hip", "visible", "backend"), [("'7.1'", "0", "vllm"), ("None", "0", "embedded"), ("'7.1'", "", "embedded")]
)
def test_vllm_is_chosen_where_torch_can_use_the_gpu(monkeypatch, tmp_path, caplog, hip, visible, backend):
    (tmp_path / "version.py").write_text(f"hip = {hip}")
    monkeypatch.setattr(preflight, "find_spec", lambda name: ModuleSpec(name, None, origin=f"{tmp_path}/__init__.py"))
    monkeypatch.setattr(preflight, "ROCM_DEVICE", tmp_path)
    monkeypatch.setattr(preflight, "has_nvidia_gpu", lambda: False)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", visible)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert engine_plan.for_training(SMALL, None, "auto", ()).backend == backend
    assert ("ROCm" in caplog.text) == (backend == "vllm")


def test_torch_scores_and_the_kernels_are_refused(monkeypatch):
    arguments = None, torch.device("cuda"), torch.bfloat16, 8
    monkeypatch.setattr(torch.version, "hip", "7.1")
    monkeypatch.delenv("FLINCH_SCORER", raising=False)
    assert isinstance(make_scorer(*arguments), TorchScorer)
    monkeypatch.setenv("FLINCH_SCORER", "triton")
    with pytest.raises(FlinchError, match="ROCm"):
        make_scorer(*arguments)
