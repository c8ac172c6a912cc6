# Builds the sdist and each wheel once, and tests each wheel beside its peers.
# The files that passed are in the artifact "coimport-dist".
# Make the job "gate" a required check.
name: coimport

on:
  push:
    branches: [main, master]
  pull_request:
  release:
    types: [published]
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
          fetch-depth: 0 # for a version that comes from tags
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - run: python -m pip install build "${COIMPORT_REQUIREMENT:?is empty. Run coimport init --source URL}"
      - id: plan
        run: coimport plan --github --lock "$RUNNER_TEMP/inputs/plan.json"
      - run: python -m build --sdist --outdir "$RUNNER_TEMP/inputs" .
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: coimport-inputs
          path: ${{ runner.temp }}/inputs
          overwrite: true

  build:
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
          fetch-depth: 0 # for a version that comes from tags
      - if: matrix.emulator
        uses: docker/setup-qemu-action@c7c53464625b32c7a7e944ae62b3e17d2b600130 # v3.7.0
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
          pattern: coimport-build-${{ matrix.build }}
          merge-multiple: true
          path: ${{ runner.temp }}/results
      - name: nox -s matrix
        if: runner.os != 'Windows'
        run: |
          sdists=()
          for sdist in "$RUNNER_TEMP"/inputs/*.tar.gz; do sdists+=(--artifact "$sdist"); done
          nox -s matrix -- --plan "$RUNNER_TEMP/inputs/plan.json" --cell "$BUILD" --builder "$BUILDER" \
            "${sdists[@]}" --out "$RUNNER_TEMP/results"
        env:
          BUILD: ${{ matrix.build }}
          BUILDER: ${{ matrix.builder }}
      - name: nox -s matrix, on Windows
        if: runner.os == 'Windows'
        shell: pwsh # Git Bash would put its own link.exe before MSVC's
        run: |
          $sdists = @(Get-Item "$env:RUNNER_TEMP/inputs/*.tar.gz" | ForEach-Object { '--artifact'; $_.FullName })
          nox -s matrix '--' --plan "$env:RUNNER_TEMP/inputs/plan.json" --cell $env:BUILD --builder $env:BUILDER `
            @sdists --out "$env:RUNNER_TEMP/results"
        env:
          BUILD: ${{ matrix.build }}
          BUILDER: ${{ matrix.builder }}
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: coimport-build-${{ matrix.build }}
          path: ${{ runner.temp }}/results
          include-hidden-files: true
          overwrite: true

  gate:
    if: always() # a skipped job would count as a passed check
    needs: [plan, build]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - run: python -m pip install "${COIMPORT_REQUIREMENT:?is empty. Run coimport init --source URL}"
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: coimport-build-*
          merge-multiple: true
          path: ${{ runner.temp }}/results
      - run: coimport gate "$RUNNER_TEMP/results" --json "$RUNNER_TEMP/results/gate.json" ${PUBLISHING:+--publishable}
        env:
          PUBLISHING: ${{ github.event_name == 'release' && 'yes' || '' }}
      - if: always()
        run: coimport report "$RUNNER_TEMP/results/gate.json" --out "$RUNNER_TEMP/results/report.html"
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: coimport-release
          path: ${{ runner.temp }}/results
          overwrite: true
      - name: Fail if a build job did, whatever it uploaded
        if: needs.build.result != 'success'
        run: exit 1
      - name: Gather the files that passed
        run: |
          shopt -s nullglob
          mkdir "$RUNNER_TEMP/dist"
          cp "$RUNNER_TEMP"/results/{wheels,artifacts}/* "$RUNNER_TEMP/dist"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: coimport-dist
          path: ${{ runner.temp }}/dist
          overwrite: true
