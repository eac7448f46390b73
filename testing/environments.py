"""Installs other people's programs in a folder of their own, so that their pins never bear on ours."""

import subprocess
import sys
from pathlib import Path

UV = Path(sys.executable).with_name("uv")

# LiteLLM downloads each of these unless it is told to use its own copy.
_LOCAL = ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"]
OFFLINE = {f"LITELLM_LOCAL_{name}": "True" for name in _LOCAL}
OFFLINE |= {"LITELLM_MODE": "PRODUCTION", "LANGSMITH_TRACING": "false", "HF_HUB_OFFLINE": "1"}
OFFLINE |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "HF_DATASETS_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1"}


def install_python(folder, *requirements):
    """The `bin` folder of a new environment."""
    _run(UV, "venv", "--allow-existing", "--python", sys.executable, folder)
    _run(UV, "pip", "install", "--python", folder / "bin" / "python", *requirements)
    return folder / "bin"


def install_node(folder, *requirements):
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier"]
    _run("npm", "install", "--prefix", folder, "--ignore-scripts", "--no-package-lock", *quiet, *requirements)
    return folder


def _run(*argv):
    result = subprocess.run(argv, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
