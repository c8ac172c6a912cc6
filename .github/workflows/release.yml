# Publishes the very sdist and wheel that every cell ran from. The fixtures' wheels are never published.
name: release

on:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  matrix:
    uses: ./.github/workflows/matrix.yml # zizmor: ignore[self-repository] actionlint knows only this form

  publish:
    needs: matrix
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
          packages-dir: release/artifacts
