import pytest

from scan.toolbox import Toolbox


@pytest.fixture
def tools(tmp_path):
    return Toolbox(tmp_path)


@pytest.fixture(autouse=True)
def scan_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COIMPORT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "scan"


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """For each system, a module `core` that has a pybind11 id and calls a library."""
    tools, made = Toolbox(tmp_path_factory.mktemp("samples")), {}
    code = 'const char id[] = "__pybind11_internals_v11_mine__"; int solve(void); int run(void) { return solve(); }'
    for platform, name in (("linux", "libsolver.so.1"), ("windows", "Solver.dll"), ("macos", "libsolver.dylib")):
        library = tools.library(platform, name, "int solve(void) { return 1; }")
        made[platform] = tools.module(platform, "core", code, library)
    return made
