#!/usr/bin/env bash
# The kernels' tests, benchmark and tuning, for a machine with a GPU, torch, triton, pytest and hypothesis.
# Nothing of Flinch need be installed. Arguments go to pytest, as in `loadtests/gpu.sh -n 8` with pytest-xdist.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH=kernels PYTHONUNBUFFERED=1 PYTHONWARNINGS=ignore
python=${PYTHON:-python3}

"$python" -c 'import sys, torch; torch.cuda.is_available() or sys.exit("This needs a CUDA device.")'
"$python" -m pytest -m gpu tests/kernels -q --tb=short "$@"
"$python" -m loadtests.bench_kernels --rows 1 8 64 256 --hidden 4096 --vocabulary 151936
"$python" -m loadtests.tune_kernels
