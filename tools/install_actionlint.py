"""Installs conda-forge's actionlint, which the tests of the workflows use, into the folder given."""

import sys
from pathlib import Path

from coimport.install.conda import install_conda_packages
from coimport.model.targets import host_target

if __name__ == "__main__":
    install_conda_packages(["actionlint"], host_target(), Path(sys.argv[1]))
