# Attaches to a GitHub release the very sdist and wheel that every cell ran from, once every test has passed.
# Nothing goes to PyPI, where the name is not ours.
name: release

on:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  tests:
    uses: ./.github/workflows/tests.yml # zizmor: ignore[self-repository] actionlint knows only this form

  matrix:
    uses: ./.github/workflows/matrix.yml # zizmor: ignore[self-repository] actionlint knows only this form

  publish:
    needs: [tests, matrix]
    runs-on: ubuntu-24.04
    permissions:
      contents: write # to add files to the release
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: coimport-release
          path: release
      - run: gh release upload "$TAG" release/artifacts/*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ github.event.release.tag_name }}
