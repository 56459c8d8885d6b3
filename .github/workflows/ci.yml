name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run

  platforms:
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, windows-2025]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install ".[dev]"
      - run: pytest -q -n auto --dist loadfile

  oldest:
    runs-on: ubuntu-latest
    env:
      SCIPY_ARRAY_API: "1" # or scikit-learn 1.6's test tools refuse to load
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
          activate-environment: true
      - run: uv pip install --resolution lowest-direct ".[dask,onnx,plot,xlsx]"
      - run: uv pip install ".[dev]" # adds the test tools, and keeps what is installed
      - run: pytest -q -n auto --dist loadfile
