import shutil

import pytest

from helpers.adopters import commit_all, host_table, write_light_peer, write_tiny_subject
from helpers.tools import coimport, write_files
from helpers.wheels import make_wheel

CONTROL = """
exercises.tiny = "smoke.py"

[[controls]]
name = "aborts"
project = "broken"
rule = "fails-alone"
phases = ["import"]
"""


@pytest.fixture(scope="session")
def tested(tmp_path_factory):
    """A committed project, with the folder `out` from one real, passing run that had a control and an artifact."""
    root = write_tiny_subject(tmp_path_factory.mktemp("gate") / "my prøject")
    broken = write_tiny_subject(root / "broken") / "tiny.c"
    broken.write_text(broken.read_text().replace("return PyModule_Create(&module);", "abort();"))
    write_files(root, {"coimport.toml": host_table(root, write_light_peer(root / "peers")) + CONTROL})
    commit_all(root)
    ran = coimport("run", "--out", "out", "--artifact", make_wheel(root / "dist", "extra", {}), cwd=root)
    assert ran.code == 0, ran.text
    return root


@pytest.fixture
def root(tested, tmp_path):
    return shutil.copytree(tested, tmp_path / "copy")
