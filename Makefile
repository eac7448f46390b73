# vLLM, ONNX Runtime and orjson have no build for a later Python.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
MODEL ?=
ARGS ?=
BIN := .venv/bin

# vLLM is several gigabytes, so serving installs it only where there is a GPU for it.
SERVE_EXTRAS := $(if $(shell nvidia-smi -L >/dev/null 2>&1 && echo gpu),[vllm])
INSTALL = $(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable

.PHONY: serve test test-slow test-clients test-deploy test-vllm lint dashboard bench soak bench-kernels bench-scorer bench-tap bench-engine bench-scale bench-fairness bench-console constraints

serve: .venv/.serve
	@exec $(BIN)/flinch serve $(MODEL) $(ARGS)

test: lint
	@.ci/programs $(BIN)
	$(BIN)/pytest -m "not vllm_modes and not deployment and not clients and not slow" $(ARGS)

test-slow: .venv/.test
	$(BIN)/pytest -m slow $(ARGS)

test-clients: .venv/.test
	$(BIN)/pytest -m clients tests/clients $(ARGS)

test-deploy: .venv/.test
	@.ci/programs $(BIN) deploy
	$(BIN)/pytest -m deployment tests/deploy $(ARGS)

test-vllm: .venv/.test
	$(BIN)/pytest -m vllm_modes $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench soak: .venv/.test
	$(BIN)/python -m loadtests.$@ $(ARGS)

bench-kernels bench-scorer bench-tap bench-engine bench-scale bench-fairness bench-console: bench-%: .venv/.test
	$(BIN)/python -m loadtests.bench_$* $(ARGS)

dashboard: .venv/.test
	$(BIN)/python -m deploy.grafana.dashboard

constraints: .venv/.test
	$(BIN)/uv pip compile --quiet --upgrade --all-extras --no-header --no-annotate pyproject.toml -o constraints.txt

$(BIN)/uv:
	@$(PYTHON) --version 2>&1 | grep -qF 'Python $(PYTHON_VERSION).' || \
		{ echo "Flinch needs Python $(PYTHON_VERSION). Install it, or name it: make PYTHON=/path/to/python" >&2; exit 1; }
	@$(PYTHON) -I engines/flinch_engines/process/preflight.py .venv $(if $(filter serve,$(MAKECMDGOALS)),$(MODEL),none)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/.serve: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) '.$(SERVE_EXTRAS)'
	@touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) '.[vllm,otel,dev]'
	@touch $@ .venv/.serve
