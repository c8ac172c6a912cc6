"""`run --wheels` and `gate` on files that were built elsewhere."""

import json
import shutil
import zipfile

import pytest

from coimport.model.targets import host_target
from coimport.support.files import file_sha256
from helpers.adopters import for_cpu_of, make_release_wheel, make_sdist, offline_index, stable_module
from helpers.tools import coimport, write_files
from helpers.wheels import make_wheel

pytestmark = pytest.mark.xdist_group("wheelhouse")
CONFIG = 'peers = ["light"]\nendings = []\n'
CLASH = "import os, sys\nif 'light' in sys.modules: os.abort()\n"
DEFAULT_ID = 'const char id[] = "__pybind11_internals_v11_system_libstdcpp_gxx_abi_1xxx_use_cxx11_abi_1__";'


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    make_wheel(folder, "light", {"light/__init__.py": "VALUE = 1"})
    make_wheel(folder, "picky", {"picky/__init__.py": "VALUE = 1"}, tag="cp39-cp39-win_amd64")
    return offline_index(folder)


class Release:
    def __init__(self, root, index):
        self.root, self.dist, self.out, self.index = root, root / "my dïst", root / "coimport-out", index
        self.configure(CONFIG)

    def configure(self, text):
        write_files(self.root, {"coimport.toml": text})

    def run(self, *arguments):
        return coimport("run", "--wheels", self.dist, *arguments, cwd=self.root, env=self.index)

    def gate(self):
        return coimport("gate", self.out, "--publishable", cwd=self.root, env=self.index)

    def released(self):
        return hashes([*self.out.glob("wheels/*"), *self.out.glob("artifacts/*")])


@pytest.fixture
def release(tmp_path, index):
    return Release(tmp_path, index)


def hashes(files):
    return {file.name: file_sha256(file) for file in files}


def files_in(ran):
    entries = [entry for entry in ran.result["ledger"] if entry["is_release_file"]]
    assert len({entry["file"] for entry in entries}) == len(entries)
    return {entry["file"]: (entry["state"], entry["reason"]) for entry in entries}


def test_three_pythons_and_an_sdist_pass_byte_for_byte_until_a_file_changes(release):
    files = [make_release_wheel(release.dist, f"cp3{minor}-cp3{minor}") for minor in (11, 12, 13)]
    files.append(make_sdist(release.dist))
    write_files(release.dist, {"notes.txt": "", ".gitignore": "*"})
    ran, gate = release.run(), release.gate()
    assert (ran.code, gate.code, release.released()) == (0, 0, hashes(files)), ran.text + gate.text
    states = {name: state for name, (state, _) in files_in(gate).items()}
    assert states == {**{file.name: "imported" for file in files}, files[3].name: "left-out", "notes.txt": "left-out"}
    for file in [*release.out.glob("wheels/*cp312*"), *release.out.glob("artifacts/*")]:
        before = file.read_bytes()
        file.write_bytes(before + b"\0")
        changed = release.gate()
        assert (changed.code, "changed-wheel" in changed.rules) == (1, True)
        file.write_bytes(before)
    (release.root / "coimport.toml").unlink()
    assert release.gate().code == 1


def test_one_wheel_that_clashes_blocks_and_is_held_back(release):
    good = make_release_wheel(release.dist, "cp311-cp311")
    make_release_wheel(release.dist, "cp312-cp312", code=CLASH)
    assert (release.run().code, release.gate().code, release.released()) == (1, 1, hashes([good]))


def cut_binary(dist, platform):
    make_release_wheel(dist, platform=platform, binary=stable_module("_core")[:2000])


def cut_wheel(dist, platform):
    wheel = make_release_wheel(dist, platform=platform)
    wheel.write_bytes(wheel.read_bytes()[:-100])


def edited_member(dist, platform):
    wheel = make_release_wheel(dist, platform=platform)
    with zipfile.ZipFile(wheel) as zipped:
        members = {name: zipped.read(name) for name in zipped.namelist()} | {"demo/__init__.py": b"# edited"}
    with zipfile.ZipFile(wheel, "w") as zipped:
        for name, data in members.items():
            zipped.writestr(name, data)


@pytest.mark.parametrize(
    ("damage", "platform", "words"),
    [
        (cut_binary, None, "_core.abi3.so"),
        (cut_binary, "manylinux2014_s390x", "_core.abi3.so"),
        (cut_wheel, None, "damaged or cut short"),
        (cut_wheel, "macosx_11_0_arm64", "damaged or cut short"),
        (edited_member, "manylinux2014_s390x", "does not match its hash"),
        (lambda dist, _: write_files(dist, {"demo (1).whl": ""}), None, "its name is not that of a wheel"),
    ],
)
def test_a_damaged_wheel_blocks(release, damage, platform, words):
    damage(release.dist, platform)
    ran, gate = release.run(), release.gate()
    assert ran.code == 3, ran.text
    assert gate.code in (1, 3), gate.text
    assert release.released() == {}
    assert words in " ".join(gap["message"] for gap in gate.result["incomplete"])
    assert [state for state, _ in files_in(gate).values()] == ["left-out"]


@pytest.mark.parametrize(("options", "code"), [({"version": "1.1"}, 2), ({"name": "other"}, 2), ({"stated": "2"}, 3)])
def test_the_sdist_must_agree_with_the_wheels(release, options, code):
    make_release_wheel(release.dist, platform="manylinux2014_s390x")
    sdist = make_sdist(release.dist, **options)
    ran = release.run()
    assert (ran.code, sdist.name in ran.text, release.gate().code != 0) == (code, True, True), ran.text


def test_a_second_sdist_of_one_version_is_refused(release):
    make_release_wheel(release.dist)
    make_sdist(release.dist), make_sdist(release.dist, version="1.0.0")
    assert "only one sdist" in release.run().text


def test_a_wheel_that_waits_for_its_runner_blocks(release):
    make_release_wheel(release.dist)
    waiting = [make_release_wheel(release.dist, platform=each) for each in ("macosx_11_0_universal2", "win32")]
    ran, gate = release.run(), release.gate()
    assert (ran.code, ran.result["partial"], gate.code) == (0, True, 3), ran.text
    assert [files_in(gate)[wheel.name][1][:14] for wheel in waiting] == ["no results for"] * 2
    assert "--wheels DIR --cell cp3" in gate.result["not_run"][0]["needs"]


def test_a_scan_is_enough_only_where_no_runner_could_do_more_and_no_policy_sets_depth(release):
    tags = [(None, "manylinux2014_ppc64le"), ("pp311-pypy311_pp73", None), ("cp37-cp37m", None)]
    files = [make_release_wheel(release.dist, *each) for each in tags]
    ran, gate = release.run(), release.gate()
    assert (ran.code, gate.code, release.released()) == (0, 0, hashes(files)), ran.text + gate.text
    for file in files:
        state, why = files_in(gate)[file.name]
        assert state == "scanned"
        assert "any GitHub runner" in why
    release.configure(CONFIG + 'policy.depth = "native"')
    assert release.gate().code == 3

    release.configure(CONFIG)
    make_release_wheel(release.dist)
    release.run()
    (saved,) = release.out.glob(f"evidence/cp3??-manylinux_{host_target().arch}*")
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"depth": "scanned"}))
    assert "the policy needs depth native" in release.gate().result["incomplete"][0]["message"]
    release.configure(CONFIG + 'policy = { depth = "scanned", require-exercises = true }')
    assert "the policy requires exercises" in release.gate().result["incomplete"][0]["message"]


def test_a_wheel_with_no_peer_runs_alone_but_a_misspelt_peer_is_an_error(release):
    wheel = make_release_wheel(release.dist)
    release.configure('peers = ["picky"]')
    ran, gate = release.run(), release.gate()
    assert (ran.code, gate.code, "peer-absent" in gate.rules) == (0, 0, True), ran.text
    assert files_in(gate)[wheel.name] == ("imported", "run alone, since no peer has a wheel for it")
    release.configure('peers = ["pikcy"]')
    assert release.run().code == 2


def test_it_needs_no_config_and_no_source(release):
    (release.root / "coimport.toml").unlink()
    make_release_wheel(release.dist)
    ran = release.run()
    write_files(release.root, {"unrelated.txt": ""})
    assert (ran.code, release.gate().code) == (0, 0), ran.text


def test_exercises_and_tests_apply_and_are_bound_to_the_evidence(release):
    wheel, _ = make_release_wheel(release.dist), make_sdist(release.dist)
    write_files(release.root, {"smoke.py": "assert demo._core.refuse", "own.py": "import demo._core"})
    release.configure(CONFIG + 'exercises."demo._core" = "smoke.py"\ntest-command = "python {project}/own.py"')
    ran = release.run()
    shutil.rmtree(release.dist)
    assert (ran.code, release.gate().code, files_in(ran)[wheel.name][0]) == (0, 0, "exercised"), ran.text
    write_files(release.root, {"own.py": ""})
    assert "foreign-evidence" in release.gate().rules


def test_the_default_id_is_a_warning_that_a_policy_can_make_an_error(release):
    make_release_wheel(release.dist, platform="manylinux2014_s390x", binary=stable_module("_core", DEFAULT_ID))
    own_id = stable_module("_core", DEFAULT_ID.replace("system", "mine"))
    make_release_wheel(release.dist, platform="manylinux2014_s390x", name="apart", binary=own_id)
    ran = release.run()
    assert (ran.code, ran.rules, ran.first["culprits"][0]["distribution"]) == (0, ["default-id"], "demo"), ran.text
    assert "coimport isolate" in ran.first["today"]
    release.configure(CONFIG + "policy.require-isolation = true")
    assert release.gate().code == 1


def test_a_locked_plan_holds_every_run_to_the_same_files(release):
    make_release_wheel(release.dist, platform="manylinux2014_s390x")
    coimport("plan", "--wheels", release.dist, "--lock", "lock.json", cwd=release.root, env=release.index)
    assert release.run("--plan", "lock.json").code == 0
    assert "Add --wheels" in coimport("run", "--plan", "lock.json", cwd=release.root).text
    make_release_wheel(release.dist, platform="manylinux2014_s390x", code="# rebuilt")
    ran = release.run("--plan", "lock.json")
    assert (ran.code, "have changed since" in ran.text) == (2, True)


@pytest.mark.slow
def test_a_free_threaded_cell_runs(release):
    code = "import sysconfig\nassert sysconfig.get_config_var('Py_GIL_DISABLED')"
    make_wheel(release.dist, "demo", {"demo/__init__.py": code}, tag=f"cp313-cp313t-manylinux1_{host_target().arch}")
    ran = release.run()
    assert (ran.code, ran.result["cells"][0]["ran_on"]["python"], release.gate().code) == (0, "3.13t", 0), ran.text


def test_a_waiver_counts_only_once_the_cell_has_run_with_it(release):
    wheel = make_release_wheel(release.dist, code=CLASH)
    rule = release.run().first["rule"]
    release.configure(CONFIG + f'waivers = [{{rule = "{rule}", culprit = "*", reason = "known"}}]')
    assert (release.gate().code, release.released()) == (3, {})
    ran, gate = release.run(), release.gate()
    assert (ran.code, gate.code, release.released()) == (0, 0, hashes([wheel])), gate.text


def test_test_skip_spares_a_cell_the_tests_and_says_so(release):
    wheel = make_release_wheel(release.dist)
    failing = CONFIG + 'test-command = "python -c 1/0"\n'
    release.configure(failing + 'test-skip = ["*-win32"]')
    assert release.run().code == 1
    release.configure(failing + f'test-skip = ["*-manylinux_{host_target().arch}"]')
    ran = release.run()
    assert (ran.code, files_in(ran)[wheel.name][0], "`test-skip` matches" in ran.text) == (0, "imported", True)


def test_a_wheel_in_a_subfolder_is_not_silently_left_out(release):
    make_release_wheel(release.dist)
    nested = make_release_wheel(release.dist / "cibw-windows", platform="win_amd64")
    ran = release.run()
    assert (ran.code, nested.name in ran.text) == (2, True)


def test_an_exercise_may_be_for_a_module_that_only_other_wheels_have(release):
    make_release_wheel(release.dist)
    files = {"demo/gpu.py": "", "demo/_core.abi3.so": for_cpu_of("s390x", stable_module("_core"))}
    make_wheel(release.dist, "demo", files, tag="cp311-cp311-manylinux2014_s390x")
    write_files(release.root, {"smoke.py": "1 / 0"})
    release.configure(CONFIG + 'exercises."demo.gpu" = "smoke.py"')
    ran = release.run()
    assert (ran.code, "only other wheels have it" in ran.text) == (0, True), ran.text
    release.configure(CONFIG + 'exercises."demo.gup" = "smoke.py"')
    assert release.run().code == 2


def test_a_wheel_with_nothing_to_import_needs_a_wheel_that_uses_it(release):
    platform = f"manylinux_2_17_{host_target().arch}"
    libraries = make_wheel(release.dist, "libs", {"libs/libx.so": stable_module("other")}, tag=f"py3-none-{platform}")
    loading = "import ctypes\nctypes.CDLL(__path__[0] + '/../libs/libx.so')"
    user = make_release_wheel(release.dist, code=loading, requires=["libs"])
    ran, gate = release.run(), release.gate()
    assert (ran.code, gate.code, files_in(gate)[libraries.name][0]) == (0, 0, "loaded"), ran.text + gate.text
    user.unlink()
    assert release.run("--cell", f"*-py{host_target().python}").code == 3


def test_alternatives_are_tried_apart_and_an_excuse_counts_only_while_the_config_has_it(release):
    once = '__attribute__((constructor)) static void once(void) { if (getenv("ONCE")) abort(); putenv("ONCE=1"); }'
    files = {f"demo/{name}.abi3.so": stable_module(name, once) for name in ("_fast", "_plain", "_gpu")}
    tag = "cp{0}-cp{0}-manylinux1_{1}".format(host_target().python.replace(".", ""), host_target().arch)
    make_wheel(release.dist, "demo", {"demo/__init__.py": "", **files}, tag=tag)
    excuse, apart = 'excused."demo._g*" = "needs a GPU"\n', 'alternatives = [["demo._fast", "demo._plain"]]\n'
    release.configure(CONFIG + excuse)
    assert release.run().code == 1
    release.configure(CONFIG + excuse + apart)
    ran, gate = release.run(), release.gate()
    states = {entry["module"]: entry["state"] for entry in gate.result["cells"][0]["ledger"] if entry["module"]}
    assert (ran.code, gate.code) == (0, 0), ran.text + gate.text
    assert states == {"demo._fast": "imported", "demo._plain": "imported", "demo._gpu": "left-out"}
    release.configure(CONFIG + apart)
    assert "no test loaded demo._gpu" in release.gate().text
