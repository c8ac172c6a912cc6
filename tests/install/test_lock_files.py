"""Lock files that uv and pip write here, compared with what those tools install from them."""

import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from coimport.errors import IncompleteError, UsageError
from coimport.install.items import read_items
from coimport.peers.profiles import load_profiles
from coimport.plan.packages import install_packages
from coimport.plan.selection import Selection
from coimport.support.files import file_sha256
from helpers.native import aborts_after, scripted_modules
from helpers.tools import coimport, require, write_files
from helpers.wheels import make_wheel

# A back end with no requirements, which leaves a trace in the folder that it builds.
BACK_END = """
import os, shutil
def build_wheel(out, *_):
    open("built-here", "w").close()
    return os.path.basename(shutil.copy(next(name for name in os.listdir() if name.endswith(".whl")), out))
build_editable = build_wheel
"""
BUILD = '\n[build-system]\nrequires = []\nbuild-backend = "back_end"\nbackend-path = ["."]\n'


def run(*command, cwd):
    subprocess.run(list(map(str, command)), cwd=cwd, check=True, capture_output=True)


def source_tree(folder, name, requires=()):
    make_wheel(folder, name, {f"{name}.py": ""}, requires=requires)
    project = f'[project]\nname = "{name}"\nversion = "1.0"\ndependencies = {list(requires)}'
    return write_files(folder, {"pyproject.toml": project + BUILD, "back_end.py": BACK_END})


@pytest.fixture
def application(house, tmp_path):
    """A project with groups, an extra, a platform's own package, a workspace member, a wheel and a git source."""
    require("git")
    for name in ("alpha", "winonly", "devtool", "doctool", "extra", "formember"):
        make_wheel(house, name, {f"{name}.py": ""})
    make_wheel(tmp_path / "files", "byfile", {"byfile.py": ""})
    repository = source_tree(tmp_path / "repository", "fromgit")
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "first"]):
        run("git", *words, cwd=repository)
    source_tree(tmp_path / "app" / "member", "member", ["formember"])
    project = f"""
        [project]
        name = "app"
        version = "1"
        requires-python = ">=3.10"
        dependencies = ["alpha", "winonly; sys_platform == 'win32'", "member", "byfile", "fromgit"]
        optional-dependencies.more = ["extra"]
        [dependency-groups]
        dev = ["devtool"]
        docs = ["doctool"]
        [tool.uv]
        no-index = true
        find-links = ["../wheel house"]
        workspace.members = ["member"]
        [tool.uv.sources]
        member = {{ workspace = true }}
        byfile = {{ path = "../files/byfile-1.0-py3-none-any.whl" }}
        fromgit = {{ git = "{repository.as_uri()}" }}
    """
    return write_files(tmp_path / "app", {"pyproject.toml": project})


def installed_from(lock):
    inventory = install_packages(Selection(files=(lock,)), load_profiles()).inventory
    return {f"{distribution.name}-{distribution.version}" for distribution in inventory.distributions}


def installed_in(folder):
    return {path.name.removesuffix(".dist-info") for path in folder.rglob("*.dist-info")}


def test_a_uv_lock_gives_what_uv_syncs(application, house, monkeypatch):
    run(find_uv_bin(), "sync", "--python", sys.executable, cwd=application)
    expected = installed_in(application / ".venv")
    run(find_uv_bin(), "export", "--output-file=pylock.toml", cwd=application)
    (application / "member" / "built-here").unlink()
    make_wheel(house, "alpha", {}, "2.0")
    monkeypatch.delenv("PIP_FIND_LINKS")
    assert {"member-1.0", "fromgit-1.0", "devtool-1.0"} < expected
    assert installed_from(application / "uv.lock") == expected
    assert installed_from(application / "pylock.toml") == expected
    assert not (application / "member" / "built-here").exists()

    (application / "pyproject.toml").unlink()
    old = shutil.move(application / "uv.lock", application / "old copy")
    assert installed_from(old) == expected
    assert "winonly==1.0 ; sys_platform == 'win32'" in map(str, Selection(files=(old,)).requirements.items)


def test_a_pip_lock_gives_what_pip_installs(application, house, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", house.as_uri())
    wanted = ["alpha", application / "member", f"git+{(tmp_path / 'repository').as_uri()}"]
    run(sys.executable, "-m", "pip", "lock", *wanted, cwd=tmp_path)
    run(sys.executable, "-m", "pip", "install", "--target=site", *wanted, cwd=tmp_path)
    assert installed_from(tmp_path / "pylock.toml") == installed_in(tmp_path / "site")


@pytest.mark.slow
def test_a_poetry_lock_gives_what_poetry_installs(tmp_path, monkeypatch):
    monkeypatch.setenv("POETRY_VIRTUALENVS_IN_PROJECT", "true")
    monkeypatch.setenv("POETRY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    repository = source_tree(tmp_path / "repository", "fromgit")
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "first"]):
        run("git", *words, cwd=repository)
    source_tree(tmp_path / "member", "member")
    project = f"""
        [project]
        name = "app"
        version = "1"
        requires-python = ">=3.11"
        dependencies = ["six", "colorama; sys_platform == 'win32'", "fromgit @ git+file://localhost{repository}"]
        optional-dependencies.more = ["idna"]
        [tool.poetry]
        package-mode = false
        group.dev.dependencies = {{ iniconfig = "*", member = {{ path = "../member" }} }}
        group.docs = {{ optional = true, dependencies.mdurl = "*" }}
    """
    folder = write_files(tmp_path / "app", {"pyproject.toml": project})
    run(find_uv_bin(), "tool", "run", "--python", sys.executable, "poetry", "install", cwd=folder)
    expected = {name for name in installed_in(folder / ".venv") if not name.startswith("pip-")}
    assert installed_from(folder / "poetry.lock") == expected


POETRY = """
[[package]]
name = "{name}"
version = "1.0"
groups = {groups}
{more}
"""
POETRY_END = '[metadata]\nlock-version = "2.1"\npython-versions = "^3.9"\n'


def test_a_poetry_lock_leaves_out_extras_optional_groups_and_other_platforms(house, tmp_path):
    entries = {
        "alpha": (["main"], ""),
        "extra": (["main"], "markers = 'extra == \"more\"'"),
        "doctool": (["docs"], ""),
        "nowhere": (["main", "docs"], "markers = {main = 'os_name == \"other\"'}"),
        "devtool": (["main", "dev"], "markers = {main = 'os_name == \"other\"'}"),
    }
    text = ""
    for name, (groups, more) in entries.items():
        make_wheel(house, name, {}, requires=["overridden"])
        text += POETRY.format(name=name, groups=groups, more=more)
    write_files(
        tmp_path, {"poetry.lock": text + POETRY_END, "pyproject.toml": "tool.poetry.group.docs.optional = true"}
    )
    assert installed_from(tmp_path / "poetry.lock") == {"alpha-1.0", "devtool-1.0"}
    with pytest.raises(UsageError, match=r"is for Python >=3\.9"):
        install_packages(Selection(files=(tmp_path / "poetry.lock",), python="3.8"), load_profiles())


def test_a_pylock_is_read_with_its_default_groups(house, tmp_path):
    text = 'lock-version = "1.0"\ndefault-groups = ["default"]\n'
    markers = {"a": "'default' in dependency_groups", "b": "'dev' in dependency_groups", "c": "'x' not in extras"}
    for name, marker in markers.items():
        wheel = make_wheel(house, name, {}).name
        text += f'[[packages]]\nname = "{name}"\nversion = "1.0"\nmarker = "{marker}"\n'
        text += f'wheels = [{{path = "wheel house/{wheel}"}}]\n'
    assert installed_from(write_files(tmp_path, {"pylock.toml": text}) / "pylock.toml") == {"a-1.0", "c-1.0"}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("uv.lock", "<<<<<<< HEAD\n", "not a valid lock file"),
        ("pylock.toml", 'lock-version = "1.0"\n[[packages]]\n', "it lacks 'name'"),
        ("pyproject.toml", "[project]\n", "not a lock file"),
        ("poetry.lock", '[[package]]\nname = "a"\n' + POETRY_END, "from Poetry 1"),
    ],
)
def test_a_lock_that_cannot_be_used_is_a_short_error(name, text, said, tmp_path):
    with pytest.raises(UsageError, match=said):
        read_items([], [write_files(tmp_path, {name: text}) / name])


def check_pins(folder, pins, *arguments):
    write_files(folder, {"new.txt": pins.replace(" ", "\n")})
    return coimport("check", "-r", "new.txt", *arguments, cwd=folder)


def test_a_dependency_that_nothing_loads_need_not_import_on_its_own(house, tmp_path):
    make_wheel(house, "shell", {"shell.py": ""}, requires=["inline", "plots"])
    make_wheel(house, "inline", {"inline.py": "import not_installed"})
    scripted_modules(house, "plots", {"_core": "import not_installed"}, "from . import _core")
    ran = check_pins(tmp_path, "shell==1.0 inline==1.0 plots==1.0")
    assert ran.code == 0, ran.text
    (entry,) = ran.result["ledger"]
    assert "not_installed" in entry["reason"]
    assert "nothing loaded them: inline" in ran.text
    assert check_pins(tmp_path, "shell==1.0 inline==1.0", "inline").code == 1


def test_a_dependency_that_is_left_out_takes_no_other_failure_with_it(house, tmp_path):
    seen = tmp_path / "seen"
    crashes_once = f"import os\nif not os.path.exists({str(seen)!r}):\n    open({str(seen)!r}, 'w')\n    os.abort()"
    make_wheel(house, "shell", {"shell.py": crashes_once}, requires=["plots"])
    scripted_modules(house, "plots", {"_core": "import not_installed"}, "from . import _core")
    ran = check_pins(tmp_path, "shell==1.0 plots==1.0")
    assert ran.code == 1, ran.text
    assert ran.first["order"] == ["shell"]


def test_native_dependencies_are_still_imported_together(house, tmp_path):
    make_wheel(house, "shell", {"shell.py": ""}, requires=["left", "right"])
    scripted_modules(house, "left", {"_core": ""}, "from . import _core")
    scripted_modules(house, "right", {"_core": aborts_after("left")}, "from . import _core")
    assert check_pins(tmp_path, "shell==1.0 left==1.0 right==1.0").code == 1


def test_a_waived_clash_leaves_check_green_for_the_rest(house, tmp_path):
    make_wheel(house, "alpha", {"alpha.py": "import os\nos.environ['MODE'] = 'x'"})
    make_wheel(house, "beta", {"beta.py": "import os\nassert 'MODE' not in os.environ"})
    make_wheel(house, "gamma", {"gamma.py": aborts_after("beta")})
    waiver = '[[waivers]]\nrule = "process-state-changed"\nculprit = "alpha"\nreason = "never together"'
    write_files(tmp_path, {"coimport.toml": waiver})
    ran = check_pins(tmp_path, "alpha beta")
    assert ran.code == 0, ran.text
    assert ran.first["waived"] == "never together"
    assert check_pins(tmp_path, "alpha beta gamma").code == 1


@pytest.fixture
def since(house, tmp_path):
    """alpha 2 clashes with beta, and so does gamma 2."""
    for name in ("alpha", "gamma"):
        make_wheel(house, name, {f"{name}.py": ""}, "1")
        make_wheel(house, name, {f"{name}.py": aborts_after("beta")}, "2")
    for name, version in (("beta", "1"), ("beta", "2"), ("came", "1"), ("went", "1")):
        make_wheel(house, name, {f"{name}.py": ""}, version)

    def since(old, new):
        write_files(tmp_path, {"old.txt": old.replace(" ", "\n")})
        return check_pins(tmp_path, new, "--since", "old.txt")

    return since


def at_fault(ran):
    return [change["name"] for change in ran.result["changes"] if change["at_fault"]]


def test_since_blames_the_one_change_that_broke_it(since):
    ran = since("alpha==1 beta==1 went==1", "alpha==2 beta==2 came==1")
    assert ran.code == 1
    assert ran.result["changes"] == [
        {"name": "alpha", "old": "1", "new": "2", "at_fault": True},
        {"name": "beta", "old": "1", "new": "2", "at_fault": False},
        {"name": "came", "old": None, "new": "1", "at_fault": False},
        {"name": "went", "old": "1", "new": None, "at_fault": False},
    ]


def test_since_blames_two_changes_that_must_both_go_back(since):
    assert at_fault(since("alpha==1 beta==1 gamma==1", "alpha==2 beta==1 gamma==2")) == ["alpha", "gamma"]


def test_since_tells_an_old_failure_from_a_new_one(since):
    ran = since("alpha==2 beta==1 gamma==1", "alpha==2 beta==2 gamma==2")
    assert at_fault(ran) == ["gamma"]
    assert "The failure of alpha, beta is not new: old.txt has it too." in ran.result["notes"]


def test_a_lock_from_a_private_index_is_held_to_its_hashes(house, tmp_path, monkeypatch, server):
    """The workspace has no root project, and the lock holds the index's URL without its login."""
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("UV_DEFAULT_INDEX", server)
    wheel = make_wheel(tmp_path / "served" / "alpha", "alpha", {"alpha.py": ""})
    wheel.with_name("index.html").write_text(f'<a href="{wheel.name}#sha256={file_sha256(wheel)}">a</a>')
    source_tree(tmp_path / "app" / "member", "member", ["alpha"])
    folder = write_files(tmp_path / "app", {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["member"]'})
    run(find_uv_bin(), "lock", "--python", sys.executable, cwd=folder)
    assert installed_from(folder / "uv.lock") == {"alpha-1.0", "member-1.0"}

    make_wheel(wheel.parent, "alpha", {"alpha.py": "changed = True"})
    monkeypatch.setenv("COIMPORT_CACHE", str(tmp_path / "other cache"))
    monkeypatch.setenv("UV_NO_CACHE", "1")
    with pytest.raises(IncompleteError, match="does not have the expected hash"):
        installed_from(folder / "uv.lock")
