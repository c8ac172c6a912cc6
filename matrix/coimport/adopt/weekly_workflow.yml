# Tests the newest release on the index beside the newest peers and their pre-releases. It builds nothing.
# A wheel usually breaks when a peer releases. A failed job's summary names that release, and the range that works.
name: coimport-weekly

on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Where coimport is installed from. The bare name on PyPI is not this project.
  COIMPORT_REQUIREMENT: "" # TODO: run `coimport init --source URL` to fill this in

defaults:
  run:
    shell: bash
    working-directory: .

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - run: python -m pip install "${COIMPORT_REQUIREMENT:?is empty. Run coimport init --source URL}"
      # The tests in this checkout may be newer than the release.
      - id: plan
        run: coimport plan --release NAME --pre --no-tests --github --lock "$RUNNER_TEMP/inputs/plan.json"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: coimport-inputs
          path: ${{ runner.temp }}/inputs
          overwrite: true

  test:
    name: ${{ matrix.build }}
    needs: plan
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          submodules: recursive
      - if: matrix.python-arch
        continue-on-error: true
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: ${{ matrix.pythons }}
          architecture: ${{ matrix.python-arch }}
          allow-prereleases: true
      - if: matrix.pythons
        continue-on-error: true # a Python that cannot be had leaves only its own cells incomplete
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: ${{ matrix.pythons }}
          allow-prereleases: true
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13" # runs coimport
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: coimport-inputs
          path: ${{ runner.temp }}/inputs
      - run: python -m pip install "$COIMPORT_REQUIREMENT"
      - name: Take an earlier attempt's results, so that running the job again hides no failure
        uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: coimport-test-${{ matrix.build }}
          merge-multiple: true
          path: ${{ runner.temp }}/results
      - name: coimport run
        if: runner.os != 'Windows'
        run: >-
          coimport run --release NAME --plan "$RUNNER_TEMP/inputs/plan.json" --cell "$BUILD"
          --out "$RUNNER_TEMP/results"
        env:
          BUILD: ${{ matrix.build }}
      - name: coimport run, on Windows
        if: runner.os == 'Windows'
        shell: pwsh # Git Bash would put its own link.exe before MSVC's
        run: >-
          coimport run --release NAME --plan "$env:RUNNER_TEMP/inputs/plan.json" --cell $env:BUILD
          --out "$env:RUNNER_TEMP/results"
        env:
          BUILD: ${{ matrix.build }}
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: coimport-test-${{ matrix.build }}
          path: ${{ runner.temp }}/results
          include-hidden-files: true
          overwrite: true
