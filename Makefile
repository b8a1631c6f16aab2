# Each target first installs what it needs into .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-smoke test-full lint docs bench

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "convpipe needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q convpipe convpipe/pipeline convpipe/components
	@touch $@

demo: install
	$(BIN)/convpipe run sample:digits

test: install
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow'

test-smoke: install
	$(BIN)/pytest -m smoke

.venv/installed-full: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[dev-full]'
	@touch $@

test-full: .venv/installed-full
	$(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/reference.py

# Ultralytics is AGPL and brings PyTorch, so the peers get an environment of their own.
PEERS ?= build/peers
SCRATCH ?= build/bench

$(PEERS)/bin/python:
	$(PYTHON) -m venv $(PEERS)
	$@ -m pip install --quiet --requirement benchmarks/peers/requirements.txt || { rm -r $(PEERS); false; }
	$@ -m pip uninstall --quiet --yes openvino-telemetry

# make bench CLASSES=photos/ BOXES=cells/
bench: install $(PEERS)/bin/python
	$(BIN)/python benchmarks/side_by_side.py "$(CLASSES)" "$(BOXES)" $(PEERS)/bin/python $(SCRATCH)
