# Each target makes the environment that it needs, from the pins in requirements/.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: serve test lint bench lock

serve: $(VENV)/runtime
	$(BIN)/statepath serve

test: $(VENV)/torch
	$(BIN)/python -m pytest -n auto --dist loadfile $(ARGS)

lint: $(VENV)/torch
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench:
	PYTHON=$(PYTHON) benchmarks/run $(ARGS)

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "statepath needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/runtime $(VENV)/dev: $(VENV)/%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --requirement $<
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

$(VENV)/torch: requirements/torch.txt $(VENV)/dev
	$(BIN)/python -m pip install --quiet --requirement $< --constraint requirements/dev.txt
	touch $@

# Needs uv. The pins hold for every supported Python and platform.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
lock:
	$(LOCK) --extra dask --extra plot --extra postgres --extra safetensors --group dev \
		--output-file requirements/dev.txt
	$(LOCK) --extra postgres --constraint requirements/dev.txt --output-file requirements/runtime.txt
