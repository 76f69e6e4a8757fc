name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.script }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # The scripts of .ci/run.
        script: [lint, book, test, kernels, packaging, c-and-matlab, python, oldest-rust]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: matrix.script == 'book' || matrix.script == 'oldest-rust'
        uses: mamba-org/setup-micromamba@v2
      - run: .ci/run ${{ matrix.script }}
