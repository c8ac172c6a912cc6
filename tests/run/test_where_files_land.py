"""Files that take another wheel's import name, and libraries that are installed outside site-packages."""

import pytest

from helpers.native import TAGS, library
from helpers.wheels import make_wheel

OPENS = "import ctypes, sys\nlib = ctypes.CDLL(sys.prefix + '/lib/{}/libsolver.so')"


@pytest.mark.parametrize(
    ("ours", "theirs", "requires", "code"),
    [
        ({"util/__init__.py": ""}, {"util.py": ""}, [], 1),
        ({"util.py": ""}, {"util/inner/__init__.py": ""}, [], 1),
        ({"util/inner.py": ""}, {"util.py": ""}, [], 1),
        ({"util.py": ""}, {"peer.pth": "more\n", "more/util.py": ""}, [], 1),
        ({"util/__init__.py": ""}, {"util.py": ""}, ["peer"], 0),
        ({"util/ours.py": ""}, {"util/__init__.py": ""}, [], 0),
    ],
    ids=["package", "their-namespace", "our-namespace", "pth-folder", "meant", "plug-in"],
)
def test_one_import_name_in_two_wheels(release, ours, theirs, requires, code):
    release.peers = [make_wheel(release.root / "other", "peer", {"peer.py": "", **theirs})]
    make_wheel(release.dist, "alpha", {"alpha.py": "", **ours}, tag=TAGS["linux"], requires=requires)
    assert release.run() == code, release.ran.text
    assert [error["rule"] for error in release.errors] == ["file-collision"] * code


@pytest.mark.parametrize("their_version", [1, 2])
def test_libraries_in_the_environments_own_folders(release, tmp_path, their_version):
    def wheel(folder, name, version, code, **more):
        source = f"API int version() {{ return {version}; }}"
        solver = library(tmp_path / str(version), "libsolver", source, flags=["-Wl,-soname,libsolver.so"])
        files = {f"{name}/__init__.py": code, f"{name}-1.0.data/data/lib/{name}/libsolver.so": solver}
        return make_wheel(folder, name, files | more, tag=TAGS["linux"])

    release.peers = [wheel(tmp_path / "other", "peer", their_version, OPENS.format("peer"))]
    source = 'extern "C" int version(); API int run() { return version(); }'
    own = library(tmp_path / "1", "libsolver", "API int version() { return 1; }", flags=["-Wl,-soname,libsolver.so"])
    user = library(tmp_path, "user", source, flags=[own, "-Wl,-rpath,$ORIGIN/../../../alpha"])
    code = "import ctypes\nctypes.CDLL(__path__[0] + '/user.so')"
    wheel(release.dist, "alpha", 1, code, **{"alpha/user.so": user})
    assert release.run() == their_version - 1, release.ran.text
    assert [error["rule"] for error in release.errors] == ["library-name-clash"] * (their_version - 1)
