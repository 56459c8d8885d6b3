PYTHON ?= python3
BIN := .venv/bin
# Without isolation, pip need not install Numba a second time for the build.
INSTALL := $(BIN)/pip install --quiet --no-build-isolation
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-wheel coverage lint docs

# An editable installation compiles only the loops that the demo reaches.
demo: .venv/core
	$(BIN)/dualgap demo

test: .venv/dev
	$(BIN)/python -m dualgap.core.compiled.build
	$(PYTEST)

test-wheel: .venv/dev
	$(INSTALL) --no-deps --upgrade --target .venv/wheel .
	PYTHONPATH=$(CURDIR)/.venv/wheel $(PYTEST)

# Compiled loops are seen only with the JIT off, where only small problems end soon.
UNCOMPILED := tests/kernel/test_methods.py tests/linear/test_optimum.py tests/linear/test_objective.py

coverage: .venv/dev
	$(PYTEST) --cov --cov-report=
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -q $(UNCOMPILED) --cov --cov-append --cov-fail-under=90

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/mkdocs build --strict

.venv/build:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet editables hatchling
	touch $@

.venv/core: pyproject.toml | .venv/build
	$(INSTALL) --editable .
	touch $@

.venv/dev: pyproject.toml | .venv/build
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/core
