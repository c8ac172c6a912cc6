"""A wheel that imports a package if it can runs other code where that is missing."""

from textwrap import indent

import pytest

from helpers.wheels import make_wheel

FALLBACK = "import atexit, os, sys\ntry: import fast\nexcept ImportError: {}"


@pytest.fixture
def beside_fast(release):
    release.peers.append(make_wheel(release.root / "peers", "fast", {"fast.py": ""}))
    release.endings = ["uncaught"]
    return release


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ("os.register_at_fork(after_in_child=os.abort)", "then fork"),
        ("atexit.register(lambda: hasattr(sys, 'last_value') and os.abort())", "ending: uncaught"),
        ("'peer' in sys.modules and os.abort()", "with only alpha and peer installed"),
    ],
    ids=["fork", "ending", "partner"],
)
def test_a_fault_of_the_fallback(beside_fast, fault, told):
    beside_fast.add({"_core": ""}, code="from . import _core\n" + FALLBACK.format(fault))
    assert told in beside_fast.one_error()["observations"][0]["what"]


def test_entries_that_clash_only_in_the_fallback(beside_fast):
    beside_fast.add({"_one": "", "_two": FALLBACK.format("'alpha._one' in sys.modules and os.abort()")})
    assert beside_fast.one_error()["order"] == ["alpha._one", "alpha._two"]


def test_a_healthy_fallback_passes_though_exercises_import_the_other_peer(beside_fast):
    beside_fast.add({"_core": ""}, code="from . import _core\n" + FALLBACK.format("pass"))
    exercises = {"own.py": "import fast\ndir(alpha._core)", "theirs.py": "import fast\ndir(peer)"}
    config = 'exercises.alpha = "own.py"\nexercises.peer = "theirs.py"'
    assert beside_fast.run(config, exercises) == 0, beside_fast.ran.text
    assert beside_fast.cell["roster"]["borrowers"] == ["alpha"]


@pytest.mark.parametrize("wanted", ["fast", "absent"], ids=["a-peer", "never-installed"])
def test_a_file_beside_an_exercise_is_not_taken_for_the_optional_package(beside_fast, wanted):
    optional = f"try: import {wanted}\nexcept ImportError: pass"
    beside_fast.add({"_core": ""}, code=f"from . import _core\n{optional}\ndef work():\n{indent(optional, '  ')}")
    exercises = {"own.py": "dir(alpha._core)", "theirs.py": "dir(peer)", f"{wanted}.py": "raise ValueError"}
    if wanted == "fast":  # in a call too, where the pair is installed without it
        exercises["own.py"] = "alpha.work()"
    config = 'exercises.alpha = "own.py"\nexercises.peer = "theirs.py"'
    assert beside_fast.run(config, exercises) == 0, beside_fast.ran.text
