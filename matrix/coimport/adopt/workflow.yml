# Builds each wheel once, tests it beside its peers, and publishes only the files that passed.
# Make the job "gate" a required check.
name: coimport

on:
  push:
    branches: [main, master]
  pull_request:
  release:
    types: [published]
  schedule:
    - cron: "23 4 * * 1" # a peer's new release can break a wheel that has not changed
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
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "${COIMPORT_REQUIREMENT:?is empty. Run coimport init --source URL}"
      - id: plan
        run: coimport plan --github --lock "$RUNNER_TEMP/plan.json"
      - uses: actions/upload-artifact@v6
        with:
          name: coimport-plan
          path: ${{ runner.temp }}/plan.json
          overwrite: true

  build:
    name: ${{ matrix.build }}
    needs: plan
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          submodules: recursive
          fetch-depth: 0 # for a version that comes from tags
      - uses: actions/setup-python@v6
        with:
          # Those to test, and last the one that runs coimport.
          python-version: |
            ${{ matrix.pythons }}
            3.13
      - uses: actions/download-artifact@v7
        with:
          name: coimport-plan
          path: ${{ runner.temp }}
      - run: python -m pip install "$COIMPORT_REQUIREMENT"
      - run: >-
          nox -s matrix -- --plan "$RUNNER_TEMP/plan.json" --cell "$BUILD" --builder "$BUILDER"
          --out "$RUNNER_TEMP/results"
        env:
          BUILD: ${{ matrix.build }}
          BUILDER: ${{ matrix.builder }}
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: coimport-build-${{ matrix.build }}
          path: ${{ runner.temp }}/results
          overwrite: true

  gate:
    if: always() # a skipped job would count as a passed check
    needs: [plan, build]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "${COIMPORT_REQUIREMENT:?is empty. Run coimport init --source URL}"
      - uses: actions/download-artifact@v7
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
        uses: actions/upload-artifact@v6
        with:
          name: coimport-release
          path: ${{ runner.temp }}/results
          overwrite: true
      - name: Fail if a build job did, whatever it uploaded
        if: needs.build.result != 'success'
        run: exit 1

  # On PyPI, add this workflow and the environment "pypi" as a trusted publisher.
  publish:
    if: github.event_name == 'release'
    needs: gate
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write # trusted publishing
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: coimport-release
          path: release
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: release/wheels
