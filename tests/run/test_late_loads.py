"""Loads that have no run alone to compare with: late ones, those at a fork, and those of an exercise with a peer."""

import pytest

from helpers.native import TAGS, library, package
from helpers.releases import Release
from helpers.tools import linux_only
from helpers.wheels import make_wheel

pytestmark = linux_only

ASKS = """
#include <stdlib.h>
API int run() { return ((int (*)())FIND(OPEN("libsolver.so"), "version"))(); }
API int run_at_exit() { return atexit([] { run(); }); }
API int is_loaded() { return dlopen("libsolver.so", RTLD_LAZY | RTLD_NOLOAD) != 0; }
"""
START = "import atexit, ctypes, os, sys, threading\nhere = os.path.dirname(__file__)\n"
USER = START + "user = ctypes.CDLL(here + '/user.so')\n"
TRIES = START + "def attempt(mode=0):\n    try: ctypes.CDLL(here + '/plugin.so', mode)\n    except OSError: pass\n"
LATE_THREAD = "threading.Thread(target=lambda: (threading.main_thread().join(), user.run())).start()"
AT_FORK = "os.register_at_fork(before=attempt)"
EXERCISE = '[exercises]\nalpha = "use.py"'


def solver(folder, source):
    return library(folder, "libsolver", source, flags=["-Wl,-soname,libsolver.so"])


def release_that_asks(tmp_path, code, peers_version=2):
    own = solver(tmp_path / "own", "API int version() { return 1; }")
    theirs = own if peers_version == 1 else solver(tmp_path / "theirs", "API int version() { return 2; }")
    user = library(tmp_path, "user", ASKS, flags=["-Wl,-rpath,$ORIGIN"])
    release = Release(tmp_path)
    release.peers = [package(tmp_path / "native", "peer", "", [theirs])]
    files = {"alpha/libsolver.so": own, "alpha/user.so": user, "alpha/__init__.py": USER + code}
    make_wheel(release.dist, "alpha", files, tag=TAGS["linux"])
    return release


@pytest.mark.parametrize(
    ("code", "exercise"),
    [
        (LATE_THREAD, "alpha.user"),
        ("os.register_at_fork(before=user.run)", "alpha.user"),
        ("", "alpha.user.run_at_exit()"),
        ("", "alpha.user.run()\nimport peer"),
        ("", "import peer\nalpha.user.run()"),
    ],
    ids=["late-thread", "fork-handler", "native-exit-handler", "then-the-peer", "after-the-peer"],
)
def test_a_dlopen_by_name_gets_the_peers_copy(tmp_path, code, exercise):
    release = release_that_asks(tmp_path, code)
    assert release.run(EXERCISE, {"use.py": exercise}) == 1, release.ran.text
    assert [error["rule"] for error in release.errors] == ["library-name-clash"]


def test_a_dlopen_by_name_as_the_tests_exit(tmp_path):
    release = release_that_asks(tmp_path, "")
    tests = {"use.py": "import alpha, atexit\natexit.register(alpha.user.run)"}
    assert release.run('test-command = "python {project}/use.py"', tests) == 1, release.ran.text
    assert [error["rule"] for error in release.errors] == ["library-name-clash"]


@pytest.mark.parametrize(("code", "peers_version"), [("atexit.register(user.run)", 1), ("user.is_loaded()", 2)])
def test_an_equal_copy_and_a_mere_question_are_no_fault(tmp_path, code, peers_version):
    release = release_that_asks(tmp_path, code, peers_version)
    assert release.run() == 0, release.ran.text


@pytest.mark.parametrize(
    ("code", "exercise", "is_broken", "is_fault"),
    [
        (AT_FORK, "alpha.here", False, True),
        ("", "import peer\nalpha.attempt()", False, True),
        (AT_FORK, "alpha.here", True, False),
        ("", "import os, peer\nalpha.attempt(os.RTLD_NOLOAD)", False, False),
    ],
    ids=["fork-handler", "after-the-peer", "never-loads", "mere-question"],
)
def test_a_load_that_fails_behind_try(tmp_path, code, exercise, is_broken, is_fault):
    """The peer's library lacks the plug-in's symbol, and has taken the name of the library that defines it."""
    own = solver(tmp_path / "own", "API int other = 1;" if is_broken else "API int wanted = 1;")
    source = 'extern "C" int wanted; API int run() { return wanted; }'
    flags = ["-Wl,-rpath,$ORIGIN,--no-as-needed", own]
    files = {"alpha/libsolver.so": own, "alpha/plugin.so": library(tmp_path, "plugin", source, flags=flags)}
    release = Release(tmp_path)
    release.peers = [package(tmp_path / "native", "peer", "", [solver(tmp_path / "theirs", "API int other = 2;")])]
    make_wheel(release.dist, "alpha", {**files, "alpha/__init__.py": TRIES + code}, tag=TAGS["linux"])
    assert release.run(EXERCISE, {"use.py": exercise}) == int(is_fault), release.ran.text


def test_an_exercise_that_imports_the_peer_is_no_measure_of_a_modules_names(tmp_path):
    release = Release(tmp_path)
    release.add({"_core": "", "_lazy": "import sys\nif 'peer' not in sys.modules: step = len"})
    assert release.run(EXERCISE, {"use.py": "import peer, alpha._lazy\nlen('')"}) == 1, release.ran.text
    assert release.errors[0]["observations"][0]["detail"].endswith(": step")


@pytest.mark.parametrize("how", ["link", "dlopen"])
@pytest.mark.parametrize("peer_asks_by_name", [True, False])
def test_a_library_answers_to_its_files_name_once_it_was_asked_for_so(tmp_path, how, peer_asks_by_name):
    own = solver(tmp_path / "own", "API int version() { return 1; }")
    theirs = library(tmp_path / "theirs", "libsolver", "API int version() { return 2; }", flags=["-Wl,-soname,other"])
    asker = library(tmp_path, "user", ASKS, flags=["-Wl,-rpath,$ORIGIN"])
    release = Release(tmp_path)
    if peer_asks_by_name:
        release.peers = [package(tmp_path / "native", "peer", "lib.run()", [asker, theirs])]
    else:
        release.peers = [package(tmp_path / "native", "peer", "", [theirs])]
    source = 'extern "C" int version(); API int run() { return version(); }'
    linked = library(tmp_path / "own", "user", source, flags=[own, "-Wl,-rpath,$ORIGIN"])
    files = {"alpha/libsolver.so": own, "alpha/user.so": linked if how == "link" else asker}
    make_wheel(release.dist, "alpha", files | {"alpha/__init__.py": USER + "user.run()"}, tag=TAGS["linux"])
    assert release.run() == peer_asks_by_name, release.ran.text
    assert [error["rule"] for error in release.errors] == ["library-name-clash"] * peer_asks_by_name
