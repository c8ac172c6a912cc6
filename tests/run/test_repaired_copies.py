"""A bundled library whose name looks hashed, and that the peer bundles too."""

import pytest

from helpers.native import library, package
from helpers.releases import Release
from helpers.tools import linux_only

pytestmark = linux_only
LINKS = 'extern "C" int solve(); API int run() { return solve(); }'


def bundling(folder, dist, name, code="1", base="1", base_hash="11111111", flags=()):
    def named(stem, source, *more):
        return library(folder, stem, source, flags=[f"-Wl,-soname,{stem}.so", "-Wl,-rpath,$ORIGIN", *more])

    below = named(f"libbase-{base_hash}", f"API int base() {{ return {base}; }}")
    source = f'extern "C" int base(); API int solve() {{ return base() + {code}; }}'
    solver = named("libsolver-20240116", source, below, *flags)
    return package(dist, name, "", [named(f"{name}_user", LINKS, solver), solver, below])


@pytest.mark.parametrize(
    ("theirs", "rules"),
    [
        ({"code": "2"}, ["library-name-clash"]),
        ({"base": "2", "base_hash": "22222222"}, ["library-name-clash"]),
        ({"base_hash": "22222222", "flags": ["-s"]}, []),
    ],
    ids=["other-code", "links-to-other-code", "stripped-and-relinked"],
)
def test_the_contents_decide(tmp_path, theirs, rules):
    release = Release(tmp_path)
    bundling(tmp_path / "own", release.dist, "alpha")
    release.peers = [bundling(tmp_path / "theirs", tmp_path / "native", "peer", **theirs)]
    assert release.run() == len(rules), release.ran.text
    assert [error["rule"] for error in release.errors] == rules


@pytest.mark.parametrize("name", ["libmiddle", "libmiddle-20240116"])
@pytest.mark.parametrize("way", ["link", "dlopen"])
@pytest.mark.parametrize("is_same", [True, False])
def test_an_equal_copy_hides_no_different_library_below_it(tmp_path, name, way, is_same):
    def named(folder, stem, source, *more):
        return library(folder, stem, source, flags=[f"-Wl,-soname,{stem}.so", "-Wl,-rpath,$ORIGIN", *more])

    own, theirs = tmp_path / "own", tmp_path / "theirs"
    base = named(own, "libbase", "API int base() { return 1; }")
    other_base = base if is_same else named(theirs, "libbase", "API int base() { return 2; }")
    middle = named(own, name, 'extern "C" int base(); API int solve() { return base(); }', base)
    opens = f'void *opened = OPEN("{name}.so");'
    user = named(own, "alpha_user", LINKS, middle) if way == "link" else named(own, "alpha_user", opens)
    other_user = named(theirs, "peer_user", LINKS, middle)
    release = Release(tmp_path)
    package(release.dist, "alpha", "", [user, middle, base])
    release.peers = [package(tmp_path / "native", "peer", "", [other_user, middle, other_base])]
    assert release.run() == (0 if is_same else 1), release.ran.text
    for error in release.errors:
        assert (error["rule"], error["culprits"][0]["file"]) == ("library-name-clash", "peer/libbase.so")
