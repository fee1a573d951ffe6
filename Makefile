PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: node-opcua demo test test-all lint bench docs chaos soak fuzz

demo: .venv/has-hil
	$(BIN)/hil demo

test: .venv/has-dev
	$(BIN)/pytest -n 3 -m "not long"

test-all: .venv/has-dev
	$(BIN)/pytest -n 3 $(TESTS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks --write $(BENCH)

SEED ?= 1
FAULTS ?= 10000
PROCESS_FAULTS ?= 120
chaos: .venv/has-dev
	$(BIN)/python -m tests.chaos --seed $(SEED) --faults $(FAULTS) --process-faults $(PROCESS_FAULTS)

soak: .venv/has-dev
	$(BIN)/python -m tests.soak

fuzz: .venv/has-dev
	$(PIP) atheris==3.0.0
	$(BIN)/python -m tests.fuzz

docs: .venv/has-hil
	$(BIN)/python -m hil.reference > docs/reference.md

# An OPC UA server and client that the tests talk to. The date pins what it depends on.
node-opcua: | $(BIN)/python
	npm install --prefix .venv/node-opcua --ignore-scripts --no-save --no-package-lock --no-audit --no-fund \
		--before 2025-01-15 node-opcua@2.139.0

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hil needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-hil: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/has-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[cluster,dev]'
	@touch $@ .venv/has-hil

.venv/has-bench: .venv/has-dev
	$(PIP) --editable '.[bench]'
	@touch $@
