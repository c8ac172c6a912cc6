"""`check --fix`. Each remedy is then applied with a plain installer and Python."""

import os
import shlex
import signal
import subprocess
import sys
import zipfile

import pytest

from coimport.errors import IncompleteError
from coimport.fixes.folder import FixFolder
from helpers.adopters import offline_index
from helpers.native import aborts_after, check, library, package, solver_user
from helpers.tools import coimport, require, require_linux, write_files
from helpers.wheels import make_wheel

SETS = "os.environ['DATA_HOME'] = 'x'"


def written(ran):
    return [each["file"].partition("/")[0] for each in ran.result["remedies"] if each["written"]]


def advised_command(ran):
    return shlex.split(
        next(each for each in ran.result["remedies"] if "`pip" in each["detail"])["detail"].split("`")[1]
    )


def installed(folder, *wheels):
    site = folder / "site"
    subprocess.run(
        [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", sys.executable, "--target", site, *wheels],
        check=True,
    )
    return site


def passes(code, *path):
    return (
        subprocess.run([sys.executable, "-S", "-c", code], env={"PYTHONPATH": ":".join(map(str, path))}).returncode == 0
    )


def test_a_repaired_wheel_cures_a_clash_of_library_names(tmp_path):
    require("patchelf")
    wheels = {name: solver_user(tmp_path, name, ["solve", name], "linux") for name in ("alpha", "beta")}
    ran = check(*wheels.values(), "--fix", tmp_path / "my fix")
    assert (ran.code, written(ran)) == (1, ["wheels", "report.md"])
    (repaired,) = tmp_path.glob("my fix/wheels/*")
    assert advised_command(ran) == ["pip", "install", "--no-deps", str(repaired)]
    site = installed(tmp_path, *(wheels | {repaired.name.partition("-")[0]: repaired}).values())
    assert "1.0+coimport" in repaired.name and passes("import alpha, beta", site) and passes("import beta, alpha", site)
    assert str(tmp_path) not in (tmp_path / "my fix" / "report.md").read_text()


def test_the_fix_module_cures_it_and_does_nothing_elsewhere(tmp_path):
    wheels = package(tmp_path, "alpha", SETS), package(tmp_path, "beta", "assert 'DATA_HOME' not in os.environ")
    ran = check(*wheels, "--fix", tmp_path / "fix")
    assert (ran.code, written(ran)) == (1, ["coimport_fix.py", "report.md"])
    site = installed(tmp_path, *wheels)
    assert not passes("import alpha, beta", site)
    assert passes("import coimport_fix, alpha, beta", site, tmp_path / "fix")
    assert passes("import coimport_fix, json", tmp_path / "fix")


def test_a_remedy_that_breaks_another_scenario_is_left_out(tmp_path):
    wheels = [
        package(tmp_path, "alpha", SETS),
        package(tmp_path, "beta"),
        package(tmp_path, "gamma", "assert 'alpha' not in sys.modules or 'DATA_HOME' in os.environ"),
    ]
    ran = check(*wheels, "--fix", tmp_path / "fix", exercises={"beta": "assert 'DATA_HOME' not in beta.os.environ"})
    assert written(ran) == ["report.md"]
    assert "`import alpha, beta, gamma`" in ran.result["remedies"][0]["detail"]


def test_constraints_name_the_nearest_versions_and_stay(tmp_path):
    make_wheel(tmp_path, "alpha", {"alpha.py": ""})
    for version in range(1, 6):
        make_wheel(tmp_path, "beta", {"beta.py": aborts_after("alpha") * (version > 2)}, version=str(version))
    options = {"env": offline_index(tmp_path), "cwd": tmp_path}
    ran = coimport("check", "alpha", "beta", "--fix=fix", **options)
    assert (ran.code, advised_command(ran)) == (1, ["pip", "install", "-c", "fix/constraints.txt", "alpha", "beta"])
    assert (tmp_path / "fix" / "constraints.txt").read_text().splitlines()[1:] == ["alpha==1.0", "beta==2"]
    again = coimport("check", "alpha", "beta>=3", "--fix=fix", **options)
    assert "constraints.txt" not in written(again)
    assert "not seen to cure this failure: constraints.txt" in again.result["notes"][-1]
    assert coimport("check", "alpha", "beta==2", "--fix=fix", **options).code == 0
    assert sorted(os.listdir(tmp_path / "fix")) == ["constraints.txt", "report.md"]


def test_a_users_own_file_is_not_overwritten(tmp_path):
    write_files(tmp_path, {"constraints.txt": "mine==1"})
    ran = check(package(tmp_path, "alpha", "os.abort()"), "--fix", tmp_path)
    assert (ran.code, (tmp_path / "constraints.txt").read_text()) == (2, "mine==1")


@pytest.mark.parametrize("when", ["at import", "in a call"])
def test_the_fix_module_leaves_a_variable_to_the_package_that_needs_it(when, tmp_path):
    objects = "def work(): assert 'DATA_HOME' not in os.environ\n"
    wheels = [
        package(tmp_path, "alpha", f"{SETS}\ndef work(): assert os.environ['DATA_HOME'] == 'x'"),
        package(tmp_path, "beta", objects + "work()" if when == "at import" else objects),
    ]
    exercises = {"beta": "beta.work()"} if when == "in a call" else {}
    assert "coimport_fix.py" in written(check(*wheels, "--fix", tmp_path / "fix", exercises=exercises))
    path = installed(tmp_path, *wheels), tmp_path / "fix"
    assert passes("import coimport_fix, alpha; alpha.work()", *path)
    for order in ("alpha, beta", "beta, alpha"):
        assert passes(f"import coimport_fix, {order}; {'beta' if exercises else 'alpha'}.work()", *path)


def test_an_edited_file_stays_and_an_unedited_one_is_replaced(tmp_path):
    wheels = package(tmp_path, "alpha", SETS), package(tmp_path, "beta", "assert 'DATA_HOME' not in os.environ")
    check(*wheels, "--fix", tmp_path / "fix")
    module = tmp_path / "fix" / "coimport_fix.py"
    edited = module.read_text() + "# mine\n"
    module.write_text(edited)
    assert check(wheels[0], "--fix", tmp_path / "fix").code == 0
    assert written(check(*wheels, "--fix", tmp_path / "fix")) == ["coimport_fix_2.py", "report.md"]
    assert module.read_text() == edited


def test_an_edited_wheel_stays(tmp_path):
    folder = FixFolder(tmp_path / "fix")
    for _ in range(2):
        written = folder.path / folder.add_wheel(make_wheel(tmp_path, "alpha", {}))
    with zipfile.ZipFile(written, "a") as archive:
        archive.writestr("mine.py", "")
    with pytest.raises(IncompleteError, match="was not replaced"):
        folder.add_wheel(make_wheel(tmp_path, "alpha", {}))


@pytest.mark.parametrize("name", ["'libsolver.so'", "os.path.join(here, 'lib%s.so' % 'solver')"])
def test_a_library_that_a_function_opens_by_name_is_not_renamed(name, tmp_path):
    require("patchelf")
    opens = f"def later(): return ctypes.CDLL({name}).solve()"
    wheels = [solver_user(tmp_path, owner, ["solve", owner], "linux", opens) for owner in ("alpha", "beta")]
    ran = check(*wheels, "--fix", tmp_path / "fix")
    assert ran.first["rule"] == "library-name-clash"
    assert "wheels" not in written(ran)
    assert "alpha/__init__.py may open it by that name" in ran.result["remedies"][1]["detail"]


def test_the_other_copy_is_renamed_where_native_code_opens_one_by_name(tmp_path):
    require("patchelf")
    beta = solver_user(tmp_path, "beta", ["solve", "beta"], "linux")
    solver = library(tmp_path / "alpha", "libsolver", "API int solve() { return 1; }")
    source = 'API int solve(); API int run() { return solve(); } API bool later() { return OPEN("libsolver.so"); }'
    alpha = package(tmp_path, "alpha", "", [library(tmp_path / "alpha", "alpha", source, flags=[solver]), solver])
    seen = check(beta, alpha, "--fix", tmp_path / "fix")
    assert [path.name.partition("-")[0] for path in tmp_path.glob("fix/wheels/*")] == ["beta"], seen.text


def reproduction(folder):
    report = (folder / "report.md").read_text()
    install, _, run = report.partition("```sh\n")[2].partition("\n```")[0].partition("\n")
    return shlex.split(install)[2:], shlex.split(run)[2], report


def test_the_reports_script_fails_with_nothing_but_its_install_line(tmp_path):
    wheels = package(tmp_path, "alpha", SETS), package(tmp_path, "beta"), package(tmp_path, "bystander")
    exercise = "def test_it():\n    assert 'DATA_HOME' not in beta.os.environ"
    check(*wheels, "--fix", tmp_path / "fix", exercises={"beta": exercise})
    files, script, report = reproduction(tmp_path / "fix")
    assert files == [wheel.name for wheel in wheels[:2]]
    assert not passes(script, installed(tmp_path, *wheels[:2]))
    assert "failed the same way in a fresh environment" in report


@pytest.mark.slow
def test_a_translator_fault_with_no_exercise_gets_a_script_that_fails_until_it_is_repaired(tmp_path):
    require_linux()
    pins = ["pulsar-client==3.13.0", "contourpy==1.3.3"]
    assert check(*pins, "--fix", tmp_path / "fix").first["rule"] == "exception-translator"
    files, script, report = reproduction(tmp_path / "fix")
    assert sorted(files) == sorted(pins)
    assert "failed the same way in a fresh environment" in report
    assert not passes(script, installed(tmp_path / "broken", *pins))
    assert passes(script, installed(tmp_path / "repaired", pins[1], *tmp_path.glob("fix/wheels/*")))


def test_a_script_that_needs_the_users_files_is_not_said_to_reproduce(tmp_path):
    write_files(tmp_path, {"data.txt": ""})
    exercise = "open('data.txt')\nassert 'DATA_HOME' not in beta.os.environ"
    wheels = package(tmp_path, "alpha", SETS), package(tmp_path, "beta")
    check(*wheels, "--fix=fix", exercises={"beta": exercise}, cwd=tmp_path)
    assert "failed in another way: FileNotFoundError" in reproduction(tmp_path / "fix")[2]


def test_ctrl_c_in_the_search_over_versions_keeps_the_cheap_remedies(tmp_path):
    make_wheel(tmp_path, "alpha", {"alpha.py": f"import os\n{SETS}"})
    make_wheel(tmp_path, "beta", {"beta.py": "import time\ntime.sleep(600)"}, version="1")
    make_wheel(tmp_path, "beta", {"beta.py": "import os\nassert 'DATA_HOME' not in os.environ"}, version="2")
    command = [sys.executable, "-m", "coimport", "check", "alpha", "beta", "--fix=fix", "--json=result.json"]
    variables = os.environ | offline_index(tmp_path)
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stderr=subprocess.PIPE, text=True) as process:
        printed = ""
        while "wrote report.md" not in printed and process.poll() is None:
            printed += process.stderr.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert "wrote coimport_fix.py" in printed
    assert sorted(os.listdir(tmp_path / "fix")) == ["coimport_fix.py", "report.md"]
