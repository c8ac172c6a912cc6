# Builds coimport's sdist and wheel once, runs every cell from that wheel, and gates the result.
# The job "gate" is the one required check.
name: matrix

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "41 3 * * 1" # a peer's new release can break a wheel that has not changed
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - run: python -m pip install build
      - run: python -m build --outdir "$RUNNER_TEMP/inputs"
      - run: python -m pip install "$RUNNER_TEMP"/inputs/*.whl
      - id: plan
        run: coimport plan --github --lock "$RUNNER_TEMP/inputs/plan.json"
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
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          # Those to test, and last the one that runs coimport.
          python-version: |
            ${{ matrix.pythons }}
            3.13
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: coimport-inputs
          path: ${{ runner.temp }}/inputs
      - run: python -m pip install nox
      - name: Take an earlier attempt's results, so that running the job again hides no failure
        uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: coimport-build-${{ matrix.build }}
          merge-multiple: true
          path: ${{ runner.temp }}/results
      - name: nox -s matrix
        if: runner.os != 'Windows'
        run: |
          wheel=("$RUNNER_TEMP"/inputs/*.whl)
          sdist=("$RUNNER_TEMP"/inputs/*.tar.gz)
          COIMPORT_WHEEL="${wheel[0]}" nox -s matrix -- \
            --plan "$RUNNER_TEMP/inputs/plan.json" --cell "$BUILD" --builder "$BUILDER" \
            --artifact "${wheel[0]}" --artifact "${sdist[0]}" --out "$RUNNER_TEMP/results"
        env:
          BUILD: ${{ matrix.build }}
          BUILDER: ${{ matrix.builder }}
      - name: nox -s matrix, on Windows
        if: runner.os == 'Windows'
        shell: pwsh # Git Bash would put its own link.exe before MSVC's
        run: |
          $env:COIMPORT_WHEEL = (Get-Item "$env:RUNNER_TEMP/inputs/*.whl").FullName
          $sdist = (Get-Item "$env:RUNNER_TEMP/inputs/*.tar.gz").FullName
          nox -s matrix '--' --plan "$env:RUNNER_TEMP/inputs/plan.json" --cell $env:BUILD --builder $env:BUILDER `
            --artifact $env:COIMPORT_WHEEL --artifact $sdist --out "$env:RUNNER_TEMP/results"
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
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: coimport-inputs
          path: ${{ runner.temp }}/inputs
      - run: python -m pip install "$RUNNER_TEMP"/inputs/*.whl
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: coimport-build-*
          merge-multiple: true
          path: ${{ runner.temp }}/results
      # The fixtures' wheels are private, so --publishable judges the artifacts: coimport's sdist and wheel.
      - run: coimport gate "$RUNNER_TEMP/results" --publishable --json "$RUNNER_TEMP/results/gate.json"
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
