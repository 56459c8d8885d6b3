PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test coverage lint docs

demo: .venv/core
	$(BIN)/dualgap demo

test: .venv/dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# Compiled loops are seen only with the JIT off, where only small problems end soon.
UNCOMPILED := tests/kernel/test_methods.py tests/linear/test_optimum.py tests/linear/test_objective.py

coverage: .venv/dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile --cov --cov-report=
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -q $(UNCOMPILED) --cov --cov-append --cov-fail-under=90

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/core
