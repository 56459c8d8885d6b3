name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: manylinux_2_28_x86_64, python: "3.11" }
          - { runner: ubuntu-24.04-arm, platform: manylinux_2_28_aarch64, python: "3.11" }
          - { runner: macos-15-intel, platform: macosx_11_0_x86_64, python: "3.11" }
          - { runner: macos-15, platform: macosx_11_0_arm64, python: "3.11" }
          - { runner: windows-2025, platform: win_amd64, python: "3.11" }
          - { runner: windows-11-arm, platform: win_arm64, python: "3.14" }
    defaults:
      run:
        shell: bash
    env:
      PIP_PREFER_BINARY: "1" # Numba's last wheels for Intel Macs are older than its last release
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Build for every CPU level
        run: |
          pip install build wheel
          DUALGAP_RELEASE=1 python -m build --wheel
          python -m wheel tags --remove --platform-tag ${{ matrix.platform }} dist/*.whl
      - name: Test the wheel
        run: |
          pip install dist/*.whl hypothesis pandas pytest
          pytest -q tests/core
      - name: Test the lowest CPU level
        if: runner.arch == 'X64'
        run: DUALGAP_CPU=x86-64-v2 pytest -q tests/core/test_wheel.py
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/*.whl
