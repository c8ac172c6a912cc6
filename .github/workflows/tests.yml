name: tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  COIMPORT_TESTS_NO_SKIP: "1" # only the skips in tests/allowed_skips.toml pass

jobs:
  tests:
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y ccache clang ninja-build wine wine64 g++-mingw-w64-x86-64-posix
          python -m pip install ".[cross]"
          python tools/install_actionlint.py "$RUNNER_TEMP/actionlint"
          ln -s "$RUNNER_TEMP/actionlint/bin/actionlint" "$(dirname "$(command -v python)")"
      - run: python -m pip install nox
      - run: nox -s tests

  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - run: python -m pip install nox
      - run: nox -s lint
      - run: nox -s recorders -- --check

  slow-tests:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y ccache clang wine wine64 g++-mingw-w64-x86-64-posix g++-aarch64-linux-gnu
      - run: python -m pip install nox
      - run: nox -s tests -- -m slow
      - run: nox -s tests-wine
