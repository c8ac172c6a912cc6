import pytest

from helpers.tools import coimport, require_linux


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Runs `coimport build`. The result's `out` is the folder that it was told to fill."""
    require_linux("g++")

    def run(project, *options, env=None):
        out = tmp_path_factory.mktemp("out")
        ran = coimport("build", project, "--out", out, *options, env=env)
        ran.out = out
        return ran

    return run
