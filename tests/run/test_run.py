"""`coimport run` on an outside project, in a path with a space and an accent."""

import json
import shutil
from dataclasses import replace

import pytest

from coimport.model.plans import Plan
from coimport.model.results import Evidence
from coimport.model.targets import Toolchain
from coimport.plan.files import plan_digest, read_saved
from coimport.release.out_folder import OutFolder
from helpers.adopters import host_table, write_light_peer, write_tiny_subject
from helpers.native import library, package
from helpers.tools import coimport, write_files

pytestmark = pytest.mark.xdist_group("run")
SMOKE = 'exercises.tiny = "smoke.py"\n'


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The subject is in a folder of its own, so that one build serves every test."""
    root = tmp_path_factory.mktemp("mon projet é")
    write_tiny_subject(root / "subject")
    write_light_peer(root / "peers")
    return root


@pytest.fixture
def run(root, tmp_path):
    def run(table=SMOKE, *arguments, files=None, peer=None, endings=(), env=None):
        settings = host_table(root, peer or next(root.glob("peers/light*.whl")))
        settings = settings.replace("endings = []", f"endings = {list(endings)}")
        smoke = (root / "subject" / "smoke.py").read_text()
        write_files(
            root, {"coimport.toml": f'subjects = ["subject"]\n{settings}{table}', "smoke.py": smoke, **(files or {})}
        )
        return coimport("run", "--out", tmp_path, *arguments, cwd=root, env=env)

    return run


def released(out):
    return [wheel.name.partition("-")[0] for wheel in out.glob("wheels/*")]


def test_a_pass_leaves_the_wheel_the_evidence_and_the_report(run, tmp_path):
    ran = run()
    assert (ran.code, ran.result["partial"], released(tmp_path)) == (0, False, ["tiny"]), ran.text
    (evidence,) = [json.loads(path.read_text()) for path in tmp_path.glob("evidence/*.json")]
    orders = {tuple(record["order"]) for record in evidence["scenarios"]}
    assert orders == {("tiny",), ("light",), ("tiny", "light"), ("light", "tiny")}
    assert evidence["depth"] == "native"
    assert (tmp_path / "report.html").stat().st_size and (tmp_path / "plan.json").stat().st_size


def test_a_fault_that_needs_the_exercise_takes_back_an_earlier_wheel(run, tmp_path):
    assert run().code == 0
    ran = run(files={"smoke.py": "import os, sys\nif 'light' in sys.modules: os.abort()"})
    assert (ran.code, ran.first["phase"], released(tmp_path)) == (1, "exercise", [])


def test_another_toolchains_failed_cell_does_not_take_the_released_wheel(run, root, tmp_path):
    assert run().code == 0
    (saved,) = tmp_path.glob("evidence/*.json")
    failed = json.loads(saved.read_text())
    failed |= {"cell": failed["cell"].replace("gcc", "clang"), "verdict": "fail"}
    saved.with_stem(failed["cell"]).write_text(json.dumps(failed))
    plan, source = read_saved(Plan, tmp_path / "plan.json"), read_saved(Evidence, saved).source
    other = replace(plan.cells[0], id=failed["cell"], build=replace(plan.cells[0].build, toolchain=Toolchain.CLANG))
    plan = replace(plan, cells=(*plan.cells, other))
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"plan_digest": plan_digest(plan)}))
    OutFolder(tmp_path).begin(plan, source, [other])
    assert (released(tmp_path), list(tmp_path.glob("evidence/*"))) == (["tiny"], [saved])


def test_a_subject_without_an_exercise_is_warned_of(run):
    ran = run("")
    assert (ran.code, "imports-only" in ran.rules) == (0, True)


def test_an_exercise_for_no_module_is_a_config_error(run):
    ran = run('exercises.tinny = "smoke.py"')
    assert (ran.code, "tinny" in ran.text) == (2, True)


def test_a_peers_own_fault_at_exit_does_not_block(run, root, tmp_path):
    ran = run(peer=package(root / "peers", "dying", "import atexit; atexit.register(os.abort)"))
    assert (ran.code, "crash-at-exit" in ran.rules, released(tmp_path)) == (0, True, ["tiny"]), ran.text
    assert coimport("gate", tmp_path, cwd=root).code == 0


def test_a_peers_fault_in_one_ending_does_not_hide_the_subjects(run, root):
    peer = package(root / "peers", "hooked", "sys.excepthook = lambda *error: os.abort()")
    smoke = "import atexit, os, sys\natexit.register(lambda: hasattr(sys, 'last_value') and os.abort())"
    ran = run(SMOKE, files={"smoke.py": smoke}, peer=peer, endings=["uncaught"])
    found = {finding["severity"]: finding["order"] for finding in ran.result["findings"] if finding["phase"]}
    assert (ran.code, found) == (1, {"error": ["tiny"], "warning": ["hooked"]})


def test_a_library_that_the_project_asks_to_close_must_survive_it(run, root, tmp_path):
    libraries = [library(tmp_path, "core", ""), library(tmp_path, "plugin", "static struct S { ~S() { abort(); } } s;")]
    ran = run(
        SMOKE + 'unload = ["plugin"]',
        peer=package(root / "peers", "host", "", libraries),
        env={"COIMPORT_NO_RECORDER": "1"},
    )
    assert (ran.code, ran.first["culprits"][0]["file"]) == (1, "host/plugin.so")


def test_a_peer_that_cannot_be_imported_is_incomplete(run, root, tmp_path):
    ran = run(peer=package(root / "peers", "broken", "raise ImportError('no driver')"))
    assert (ran.code, "no driver" in ran.text, released(tmp_path)) == (3, True, [])


def test_a_control_that_passes_makes_the_cell_incomplete(run, tmp_path):
    ran = run(SMOKE + '[[controls]]\nname = "harmless"\nproject = "subject"\nrule = "fails-alone"')
    assert (ran.code, "the control harmless passed" in ran.text, released(tmp_path)) == (3, True, [])


@pytest.mark.parametrize("path", ["{project}/own.py", '\\"{project}/own.py\\"', "'{project}/own.py'"])
def test_the_projects_tests_run_with_the_peers_imported_first(run, root, path):
    own = "import sys, tiny\nprint('light' in sys.modules, file=open(__file__ + '.log', 'a'))"
    ran = run(f'test-command = "python {path}"', files={"own.py": own})
    assert ran.code == 0, ran.text
    assert "imports-only" not in ran.rules
    assert set((root / "own.py.log").read_text().split()) == {"False", "True"}


@pytest.mark.parametrize("flag", ["-I", "-E"])
def test_tests_in_an_isolated_python_meet_the_peers_too(run, flag):
    own = "import sys, tiny\nassert 'light' not in sys.modules"
    ran = run(f'test-command = "python {flag} {{project}}/own.py"', files={"own.py": own})
    assert ran.code == 1
    assert "only when light is imported first" in ran.first["message"]


def test_tests_that_never_meet_the_peers_are_incomplete(run):
    ran = run('test-command = "python -S -c pass"')
    assert ran.code == 3
    assert "never met the peers" in ran.result["cells"][0]["incomplete"][0]["message"]


def test_tests_that_fail_only_beside_the_peers_say_so(run, tmp_path):
    own = "import atexit, os, sys\nif 'light' in sys.modules: atexit.register(os.abort)"
    ran = run('test-command = "python {project}/own.py"', files={"own.py": own})
    assert (ran.code, ran.first["rule"], released(tmp_path)) == (1, "test-command-failed", [])
    assert "only when light" in ran.first["message"]


def test_a_cell_that_is_named_must_run(run, root):
    assert run().code == 0
    config = root / "coimport.toml"
    config.write_text(config.read_text().replace('["linux"]', '["linux", "macos"]'))
    bare, named = (coimport("run", *flags, cwd=root) for flags in ([], ["--cell", "*macos*"]))
    shutil.rmtree(root / "coimport-out")
    assert (bare.code, bare.result["partial"], len(bare.result["not_run"])) == (0, True, 1)
    assert named.code == 3


def test_an_output_folder_that_cannot_be_written(run, root):
    ran = run(SMOKE, "--out", root / "coimport.toml" / "out")
    assert (ran.code, "coimport.toml" in ran.text) == (3, True)


def test_doctor_names_what_is_missing(root, tmp_path):
    ran = coimport("doctor", cwd=tmp_path, env={"PATH": str(tmp_path)}, with_json=False)
    assert (ran.code, "apt-get install wine" in " ".join(ran.text.split())) == (0, True)
