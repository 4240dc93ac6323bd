PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo docs lint test test-slow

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
