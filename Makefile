PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PARALLEL := --numprocesses logical --maxprocesses 4 --dist worksteal

# Or each process that a test starts would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

FULL ?= .venv-full
LLAMA_SERVER ?= $(or $(shell command -v llama-server),$(CURDIR)/.venv-llama/bin/llama-server)

.PHONY: serve demo test test-postgres test-extras test-nova lint format

serve: $(VENV)/.core
	$(BIN)/earmark serve $(ARGS)

demo: $(VENV)/.core
	$(BIN)/earmark demo

test: $(VENV)/.dev
	$(BIN)/pytest $(PARALLEL) -m 'not extras' $(ARGS)

# The tests of what is stored, again on a real PostgreSQL server, and those that only it has.
test-postgres: $(VENV)/.dev
	$(BIN)/pytest --postgres $(PARALLEL) \
		tests/store tests/engine tests/graphs tests/backends/test_sync.py \
		tests/learn/test_commit.py tests/learn/test_emergence.py tests/learn/test_jobs.py \
		-m 'not extras' -k 'not caught_up_equals_one_loaded' $(ARGS)

# The tests that `make test` leaves out, in a second environment so that the first stays free of torch.
test-extras: $(FULL)/.full $(LLAMA_SERVER)
	LLAMA_SERVER=$(LLAMA_SERVER) $(FULL)/bin/pytest $(PARALLEL) -m extras $(ARGS)

# Nova Sonic's SDK needs Python 3.12, so its tests have an environment of their own.
test-nova: .venv-nova/.nova
	.venv-nova/bin/pytest tests/integrations/test_pipecat_nova.py $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Earmark needs Python 3.11 or later. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[audio]'
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.core

$(FULL)/.full: pyproject.toml constraints.txt tests/integrations/makers.txt
	$(PYTHON) -m venv $(FULL)
	$(FULL)/bin/python -m pip install --quiet --no-compile --constraint constraints.txt torch
	$(FULL)/bin/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev,dev-heavy,torch,graphiti,langmem,livekit,mem0,otel,pipecat,train,zep]'
	$(FULL)/bin/python -m pip install --quiet --no-compile --no-deps --requirement tests/integrations/makers.txt
	@touch $@

$(CURDIR)/.venv-llama/bin/llama-server:
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-llama --channel conda-forge llama.cpp
	test -x $@

.venv-nova/.nova: pyproject.toml constraints.txt
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-nova --channel conda-forge python=3.12 pip
	.venv-nova/bin/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[pipecat]' \
		'pipecat-ai[aws-nova-sonic]' hypothesis pytest pytest-asyncio pytest-timeout
	.venv-nova/bin/python -c 'import aws_sdk_bedrock_runtime' # Or its tests would be skipped.
	@touch $@
