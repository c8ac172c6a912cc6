# Tests the wheels that another workflow has built, beside their peers. It publishes nothing.
# Call it between that workflow's build jobs and its publish job, which then downloads the artifact "coimport-dist".
name: coimport

on:
  workflow_call:
    inputs:
      artifacts:
        description: A glob of the names of the artifacts that hold the wheels and the sdist
        type: string
        required: true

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
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: ${{ inputs.artifacts }}
          merge-multiple: true
          path: ${{ runner.temp }}/inputs/dist
      - id: plan
        run: coimport plan --wheels "$RUNNER_TEMP/inputs/dist" --github --lock "$RUNNER_TEMP/inputs/plan.json"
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
          coimport run --wheels "$RUNNER_TEMP/inputs/dist" --plan "$RUNNER_TEMP/inputs/plan.json" --cell "$BUILD"
          --out "$RUNNER_TEMP/results"
        env:
          BUILD: ${{ matrix.build }}
      - name: coimport run, on Windows
        if: runner.os == 'Windows'
        shell: pwsh # Git Bash would put its own link.exe before MSVC's
        run: >-
          coimport run --wheels "$env:RUNNER_TEMP/inputs/dist" --plan "$env:RUNNER_TEMP/inputs/plan.json"
          --cell $env:BUILD --out "$env:RUNNER_TEMP/results"
        env:
          BUILD: ${{ matrix.build }}
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: coimport-test-${{ matrix.build }}
          path: ${{ runner.temp }}/results
          include-hidden-files: true
          overwrite: true

  gate:
    if: always() # a skipped job would count as a passed check
    needs: [plan, test]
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
          pattern: coimport-test-*
          merge-multiple: true
          path: ${{ runner.temp }}/results
      - run: coimport gate "$RUNNER_TEMP/results" --json "$RUNNER_TEMP/results/gate.json" ${PUBLISHING:+--publishable}
        env:
          PUBLISHING: ${{ (github.event_name == 'release' || github.ref_type == 'tag') && 'yes' || '' }}
      - if: always()
        run: coimport report "$RUNNER_TEMP/results/gate.json" --out "$RUNNER_TEMP/results/report.html"
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: coimport-release
          path: ${{ runner.temp }}/results
          overwrite: true
      - name: Fail if a test job did, whatever it uploaded
        if: needs.test.result != 'success'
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
