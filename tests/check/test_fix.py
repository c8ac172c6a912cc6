"""`check --fix`. Each remedy is then applied with a plain installer and Python."""

import shlex
import subprocess
import sys

from helpers.adopters import offline_index
from helpers.native import aborts_after, check, package, solver_user
from helpers.tools import coimport, require, write_files
from helpers.wheels import make_wheel

SETS = "os.environ['DATA_HOME'] = 'x'"


def written(ran):
    return [each["file"].partition("/")[0] for each in ran.result["remedies"] if each["written"]]


def advised_command(ran):
    return shlex.split(next(each for each in ran.result["remedies"] if each["written"])["detail"].split("`")[1])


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
        package(tmp_path, "beta", "assert 'DATA_HOME' not in os.environ"),
        package(tmp_path, "gamma", "assert 'alpha' not in sys.modules or 'DATA_HOME' in os.environ"),
    ]
    ran = check(*wheels, "--fix", tmp_path / "fix")
    assert (written(ran), "`import alpha, gamma` fails" in ran.result["remedies"][0]["detail"]) == (["report.md"], True)


def test_constraints_name_the_nearest_versions_and_stale_fixes_go(tmp_path):
    make_wheel(tmp_path, "alpha", {"alpha.py": ""})
    for version in range(1, 6):
        make_wheel(tmp_path, "beta", {"beta.py": aborts_after("alpha") * (version > 2)}, version=str(version))
    options = {"env": offline_index(tmp_path), "cwd": tmp_path}
    ran = coimport("check", "alpha", "beta", "--fix=fix", **options)
    assert (ran.code, advised_command(ran)) == (1, ["pip", "install", "-c", "fix/constraints.txt", "alpha", "beta"])
    assert (tmp_path / "fix" / "constraints.txt").read_text().splitlines()[1:] == ["alpha==1.0", "beta==2"]
    assert "constraints.txt" not in written(coimport("check", "alpha", "beta>=3", "--fix=fix", **options))
    assert coimport("check", "alpha", "beta==2", "--fix=fix", **options).code == 0
    assert list(tmp_path.glob("fix/*")) == []


def test_a_users_own_file_is_not_overwritten(tmp_path):
    write_files(tmp_path, {"constraints.txt": "mine==1"})
    ran = check(package(tmp_path, "alpha", "os.abort()"), "--fix", tmp_path)
    assert (ran.code, (tmp_path / "constraints.txt").read_text()) == (2, "mine==1")
