"""Installs conda-forge's actionlint, which the tests of the workflows use, into the folder given."""

import sys
from pathlib import Path

from coimport.model.targets import host_target
from coimport.support.conda import install_conda_packages

if __name__ == "__main__":
    install_conda_packages(["actionlint"], host_target(), Path(sys.argv[1]))
