"""A waiver, or a peer's own fault, excuses that fault and no other that looks like it."""

import pytest

from helpers.adopters import offline_index
from helpers.native import ROUNDS, package, solver_user
from helpers.wheels import make_wheel

BESIDE = "any(name in __import__('sys').modules for name in {!r})"
TESTS = 'test-command = "python {project}/check.py"\n'


def waiver(rule, culprit):
    return f'[[waivers]]\nrule = "{rule}"\nculprit = "{culprit}"\nreason = "known"\n'


def blamed(release):
    return {culprit["distribution"] for error in release.errors for culprit in error["culprits"]}


@pytest.fixture
def two_peers(release):
    release.peers = [package(release.root / "peers", name) for name in ("early", "late")]
    return release


@pytest.mark.parametrize(
    ("waived", "enemies"),
    [("early", ["early"]), ("early", ["early", "late"]), ("late", ["early", "late"])],
    ids=["only-the-waived", "first-of-two", "last-of-two"],
)
class TestAWaiverForOnePeer:
    def judge(self, release, waived, enemies, code):
        assert code == len(enemies) - 1, release.ran.text
        assert blamed(release) - {"alpha"} == set(enemies) - {waived}
        assert code or any(finding["waived"] for finding in release.cell["findings"])

    def test_a_lost_function(self, two_peers, waived, enemies):
        two_peers.add({"_core": f"if not {BESIDE.format(enemies)}:\n    def work(): pass"}, code="from . import _core")
        self.judge(two_peers, waived, enemies, two_peers.run(waiver("unexplained-clash", waived)))

    def test_a_function_that_only_the_tests_lose(self, two_peers, waived, enemies):
        # The engine's own programs load `_core` too, but without the variable.
        lost = f"{BESIDE.format(enemies)} and 'IN_TESTS' in __import__('os').environ"
        two_peers.add({"_core": f"if not ({lost}):\n    def work(): pass"})
        files = {"check.py": "import os\nos.environ['IN_TESTS'] = '1'\nimport alpha._core"}
        self.judge(two_peers, waived, enemies, two_peers.run(TESTS + waiver("unexplained-clash", waived), files))

    def test_a_fork_handler_that_raises(self, two_peers, waived, enemies):
        code = f"import os\nos.register_at_fork(before=lambda: {BESIDE.format(enemies)} and 1 / 0)"
        two_peers.add({"_core": ""}, code=code)
        self.judge(two_peers, waived, enemies, two_peers.run(waiver("unexplained-clash", waived)))

    def test_a_handed_library(self, release, waived, enemies):
        solver_user(release.dist, "alpha", ["solve"])
        release.peers = []
        for name in ("early", "late"):
            folder = release.root / "peers"
            is_an_enemy = name in enemies
            release.peers.append(solver_user(folder, name, [name, "solve"]) if is_an_enemy else package(folder, name))
        self.judge(release, waived, enemies, release.run(waiver("library-name-clash", waived)))


@pytest.mark.parametrize(
    ("waived", "left"),
    [(["shared/a.txt"], "shared/b.txt"), (["b.txt"], "shared/a.txt"), (["a.txt", "b.txt"], ""), (["peer"], "")],
)
def test_each_overwritten_file_needs_a_waiver(release, waived, left):
    def holding(text):
        return {"shared/a.txt": text, "shared/b.txt": text}

    release.peers = [make_wheel(release.root / "other", "peer", {"peer.py": "", **holding("theirs")})]
    release.add({"_core": ""})
    make_wheel(release.dist, "data", {"data.py": "", **holding("ours")}, tag=next(release.dist.iterdir()).stem[10:])
    assert release.run("".join(waiver("file-collision", name) for name in waived)) == bool(left), release.gate.text
    assert [error["message"].rpartition("No waiver names ")[2] for error in release.errors] == [f"{left}."] * bool(left)


def test_a_waived_change_of_the_float_mode_hides_no_second(release):
    release.add({"_core": f"def work(): {ROUNDS}"}, code=f"from . import _core\n{ROUNDS}")
    config = 'exercises."alpha" = "smoke.py"\n' + waiver("float-mode-changed", "alpha/__init__.py")
    error = release.one_error(config, {"smoke.py": "alpha._core.work()"})
    assert error["culprits"][0]["file"] == "alpha/_core.so"


@pytest.mark.parametrize(
    "failing",
    [
        "import atexit\natexit.register(int, {!r})",
        "import threading\nthreading.Thread(target=int, args=[{!r}]).start()",
    ],
    ids=["atexit", "thread"],
)
@pytest.mark.parametrize("when", ["never", "always", "beside"])
def test_a_peers_failing_built_in_function_excuses_only_itself(release, failing, when):
    release.peers = [package(release.root / "other", "peer", failing.format("theirs"))]
    condition = {"never": "False", "always": "True", "beside": BESIDE.format(["peer"])}[when]
    release.add({"_core": ""}, code=f"if {condition}: exec({failing.format('ours')!r})")
    assert release.run() == (0 if when == "never" else 1), release.ran.text
    for error in release.errors:
        assert "'ours'" in error["observations"][0]["detail"]


def test_a_peer_that_requires_the_wheel_is_never_seen_without_it(release):
    """The published release has the same fault, and the installer would bring that in."""
    release.add({"_core": ""}, code="IS_BROKEN = True")
    code = "import alpha, atexit, os\natexit.register(lambda: alpha.IS_BROKEN and os.abort())"
    release.peers = [make_wheel(release.root / "other", "peer", {"peer.py": code}, requires=["alpha"])]
    assert release.run(env=offline_index(release.dist)) == 1, release.ran.text


@pytest.mark.parametrize(
    "failing",
    [
        "__import__('atexit').register(sys.modules['peer'].fail)",
        "__import__('subprocess').run([sys.executable, '-c', 'import os; os.abort()'])",
    ],
    ids=["atexit", "child"],
)
@pytest.mark.parametrize("adds_one", [False, True])
def test_a_peers_fault_is_excused_only_as_often_as_it_has_it_alone(release, failing, adds_one):
    code = f"def fail(): 1 / 0\nfor _ in range(2): {failing}"
    release.peers = [package(release.root / "other", "peer", code)]
    release.add({"_core": ""}, code=f"import sys\nif {adds_one} and 'peer' in sys.modules: {failing}")
    assert release.run() == adds_one, release.ran.text


@pytest.mark.parametrize(
    "code",
    [
        "os.register_at_fork(after_in_child=lambda: 'peer' in sys.modules or os.abort())",
        "atexit.register(lambda: hasattr(sys, 'last_value') and 'peer' not in sys.modules and os.abort())",
    ],
    ids=["fork", "uncaught"],
)
def test_a_peer_that_cures_a_fault_does_not_hide_it(release, code):
    release.endings = ["uncaught"]
    release.add({"_core": ""}, code=f"import atexit, os, sys\n{code}")
    assert release.one_error()["order"] == ["alpha._core"]


def test_a_call_that_changes_the_float_mode_is_not_put_down_to_a_waived_sibling(release):
    other_way = ROUNDS.replace("0x400, 0x400000", "0x800, 0x800000")
    release.add({"_first": other_way, "_second": f"def work(): {ROUNDS}"}, code="from . import _first, _second")
    config = 'exercises."alpha" = "smoke.py"\n' + waiver("float-mode-changed", "_first.so")
    error = release.one_error(config, {"smoke.py": "alpha._second.work()"})
    assert [culprit["file"] for culprit in error["culprits"]] == ["alpha/__init__.py"]


@pytest.mark.parametrize(
    ("left_behind", "rule"),
    [("__import__('atexit').register(__import__('os').abort)", "crash-at-exit"), (ROUNDS, "float-mode-changed")],
    ids=["crash", "silent"],
)
def test_a_module_that_lacks_its_sibling_must_do_no_more_than_raise(release, left_behind, rule):
    needy = f"if 'alpha._base' not in __import__('sys').modules: {left_behind}; raise ImportError('no base')"
    release.add({"_base": "", "_needy": needy})
    assert release.run() == 1, release.ran.text
    assert rule in [error["rule"] for error in release.errors]


def test_an_undeclared_import_by_native_code_is_not_the_exercises(release):
    release.add({"_core": "work = __import__('functools').partial(__import__, 'peer')"}, code="from . import _core")
    assert release.run('exercises.alpha = "use.py"', {"use.py": "alpha._core.work()"}) == 1, release.ran.text
    assert "No module named 'peer'" in release.ran.text


def test_a_child_of_the_tests_that_dies_in_the_wheels_python_is_no_stranger(release):
    release.add({"_core": ""}, code="def work(): __import__('os').abort()")
    check = "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import alpha; alpha.work()'])"
    assert release.run(TESTS, {"check.py": check}) == 1, release.ran.text
    assert "SIGABRT in a child process" in release.ran.text
