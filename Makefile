PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet
# An editable installation compiles on demand, so its build needs neither the hook nor Numba.
EDITABLE := HATCH_BUILD_NO_HOOKS=true $(PIP) --editable
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

.PHONY: demo test coverage lint docs figures

# An editable installation compiles only the loops that the demo reaches.
demo: .venv/core
	$(BIN)/dualgap demo

# The tests run against a built wheel, as users get it. Plain pytest tests the checkout.
test: .venv/dev
	$(PIP) --no-deps --upgrade --target .venv/wheel .
	PYTHONPATH=$(CURDIR)/.venv/wheel $(PYTEST)

# Compiled loops are seen only with the JIT off, where only small problems end soon.
# NumPy then warns of the divisions by 0 that machine code does in silence.
UNCOMPILED := tests/solvers/kernel/test_methods.py tests/solvers/linear/test_optimum.py tests/solvers/linear/test_objective.py

coverage: .venv/dev
	$(PYTEST) --cov --cov-report=
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -q -W ignore::RuntimeWarning $(UNCOMPILED) --cov --cov-append --cov-fail-under=90

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/mkdocs build --strict

# The pages and examples draw their own figures, each in its test's folder.
figures: .venv/dev
	$(BIN)/pytest -q tests/test_docs.py tests/test_examples.py --basetemp=.venv/figures
	for figure in docs/figures/*; do cp .venv/figures/*[0-9]/$$(basename $$figure) $$figure; done

.venv:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | .venv
	$(EDITABLE) .
	touch $@

.venv/dev: pyproject.toml | .venv
	$(EDITABLE) '.[dev]'
	touch $@ .venv/core
