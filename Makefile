PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
LOWEST := .venv/lowest

.PHONY: install demo docs lint test test-slow test-lowest

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	test -d runs/radon || $(BIN)/pdt init runs/radon
	$(BIN)/pdt run runs/radon/config.yaml --out runs/radon/run

docs: install
	$(BIN)/python docs/reference/generate.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest

test-slow: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[how-tos]"
	$(BIN)/pytest -m slow

# Each dependency is held at its lower bound, except torch, which constraints.txt pins.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	sed -nE '/"torch/d; s/^ +"([a-z0-9-]+)[^>]*>=([0-9.]+).*/\1==\2/p' pyproject.toml > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet -c constraints.txt -c $(LOWEST)/pins.txt --editable ".[dev]"
	$(LOWEST)/bin/pytest
