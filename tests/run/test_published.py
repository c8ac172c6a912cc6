"""`--release`, `--peer` and `--pre`, against an index in a folder."""

import json
import zipfile

import pytest

from helpers.adopters import make_release_wheel, make_sdist, publish, use_index
from helpers.tools import coimport, write_files
from helpers.wheels import make_wheel

DIES_BESIDE = "import os, sys\nif getattr(sys.modules.get('light'), 'VERSION', '') in {!r}: os.abort()"


@pytest.fixture
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    for version in ("1.0", "1.1", "1.2", "2.0", "3.0rc1"):
        files = {"light/__init__.py": f"VERSION = {version!r}"}
        publish(make_wheel(folder / "light", "light", files, version, requires=["base"]))
    for version in ("1", "2rc1"):
        publish(make_wheel(folder / "base", "base", {"base.py": ""}, version))
    use_index(folder, monkeypatch)
    return folder


@pytest.fixture
def here(tmp_path):
    (tmp_path / "empty").mkdir()
    return tmp_path / "empty"


def pins(plan):
    return [cell["peers"][0]["install"] for cell in plan["cells"]]


def test_a_release_passes_the_run_and_the_gate_in_an_empty_folder(index, here):
    files = [publish(make_release_wheel(index / "demo")), publish(make_sdist(index / "demo"))]
    publish(make_release_wheel(index / "demo", version="2.0", code="raise ImportError"))
    ran = coimport("run", "--release", "Demo==1.0", "--peer", "light", cwd=here)
    assert ran.code == 0, ran.text
    assert [peer["name"] for peer in ran.result["cells"][0]["peers"]] == ["light"]
    kept = [*here.glob("coimport-out/wheels/*"), *here.glob("coimport-out/artifacts/*")]
    assert [file.read_bytes() for file in kept] == [file.read_bytes() for file in files]
    gate = coimport("gate", "coimport-out", cwd=here)
    assert gate.code == 0, gate.text


def test_planning_downloads_no_wheel_and_a_job_only_its_own(index, here):
    scanned = publish(make_release_wheel(index / "demo", platform="manylinux2014_s390x"))
    other = publish(make_release_wheel(index / "demo", platform="win_amd64"))
    with zipfile.ZipFile(scanned) as wheel:
        scanned.with_name(f"{scanned.name}.metadata").write_bytes(wheel.read("demo-1.0.dist-info/METADATA"))
    other.unlink()
    hidden = scanned.rename(index / "hidden")
    planned = coimport("plan", "--release", "demo", "--peer", "light", "--github", "--lock", "plan.json", cwd=here)
    assert planned.code == 0, planned.text
    assert [job["build"] for job in json.loads(planned.text.splitlines()[0])["include"]] == ["windows-x86_64"]

    hidden.rename(scanned)
    publish(make_release_wheel(index / "demo", version="2.0"))
    ran = coimport("run", "--release", "demo", "--plan", "plan.json", "--cell", "*s390x*", cwd=here)
    assert ran.code == 0, ran.text
    assert [wheel["file"] for wheel in ran.result["wheels"]] == [scanned.name]
    assert coimport("run", "--release", "demo==2.0", "--plan", "plan.json", cwd=here).code == 2


def test_pre_adds_the_peers_pre_release_and_no_other(index, here):
    publish(make_release_wheel(index / "demo"))
    asked = ("plan", "--release", "demo", "--peer", "light", "--lock", "plan.json")
    assert pins(coimport(*asked, cwd=here).result) == [["light==2.0", "base==1"]]
    assert pins(coimport(*asked, "--pre", cwd=here).result) == [["light==2.0", "base==1"], ["light==3.0rc1", "base==1"]]


def test_a_published_wheels_lower_bound_is_tested(index, here):
    publish(make_release_wheel(index / "demo", requires=["light>=1.1"]))
    plan = coimport("plan", "--release", "demo", "--peer", "light", "--lock", "plan.json", cwd=here).result
    assert [install[0] for install in pins(plan)] == ["light==2.0", "light==1.1"]


def test_peer_does_not_get_new_wheels_past_the_configs_peers(index, here):
    make_release_wheel(here / "dist", platform="manylinux2014_s390x")
    write_files(here, {"coimport.toml": 'peers = ["light"]'})
    assert coimport("run", "--wheels", "dist", "--peer", "base", cwd=here).code == 0
    assert coimport("gate", "coimport-out", cwd=here).first["rule"] == "stale-plan"


def test_no_tests_leaves_out_tests_that_are_newer_than_the_release(index, here):
    publish(make_release_wheel(index / "demo"))
    write_files(here, {"coimport.toml": 'peers = ["light"]\nendings = []\ntest-command = "exit 1"'})
    ran = coimport("run", "--release", "demo", "--no-tests", cwd=here)
    assert ran.code == 0, ran.text
    assert "--no-tests left out" in ran.text


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--release", "nothing"], "no package named nothing"),
        (["--release", "demo==9"], "no release demo==9"),
        (["--release", "demo==1.0"], "only an sdist"),
        (["--release", "dist/demo.whl"], "use --wheels DIR"),
        (["--release", "light", "--wheels", "."], "not allowed with"),
        (["--release", "light", "--peer", "a b"], "is not a requirement"),
        (["--release", "light", "--peer", "a==1", "a==2"], "names a twice"),
        (["--wheels", ".", "--no-tests"], "only to --release"),
    ],
)
def test_what_does_not_exist_gets_a_short_error(index, here, arguments, says):
    publish(make_sdist(index / "demo"))
    ran = coimport("plan", *arguments, cwd=here)
    assert ran.code == 2, ran.text
    assert says in ran.text


@pytest.mark.parametrize("release", ["nothing", "demo==9"])
def test_a_release_that_does_not_exist_leaves_no_folder(index, here, release):
    publish(make_sdist(index / "demo"))
    assert coimport("run", "--release", release, cwd=here).code == 2
    assert not (here / "coimport-out").exists()


@pytest.mark.parametrize(
    ("broken", "asked", "advice"),
    [
        (["1.2", "2.0"], ["light>=1.1"], ["light 1.1 passes, and 1.2 fails.", "Use `light>=1.1,<1.2`."]),
        (["3.0rc1"], ["light", "--pre"], ["light 2.0 passes, and 3.0rc1 fails.", "Use `light<3.0rc1`."]),
    ],
)
def test_the_summary_says_which_release_broke_it_and_gives_the_range(index, here, broken, asked, advice):
    publish(make_release_wheel(index / "demo", code=DIES_BESIDE.format(broken)))
    summary = write_files(here, {"coimport.toml": "endings = []", "summary.md": ""}) / "summary.md"
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    ran = coimport("run", "--release", "demo", "--peer", *asked, cwd=here, env=github)
    assert ran.code == 1, ran.text
    assert ran.result["notes"][-2].endswith(advice[0])
    assert ran.result["notes"][-1] == advice[1]
    assert advice[0] in summary.read_text().replace("\\", "")


def test_a_pin_is_installed_from_the_index_that_has_its_wheel_for_this_python(index, here, tmp_path):
    publish(make_release_wheel(index / "demo"))
    publish(make_wheel(tmp_path / "extra/base", "base", {}, "1", tag="cp27-cp27m-win32"))
    write_files(here, {"coimport.toml": "endings = []"})
    # A new folder for environments, or one that another test made would serve.
    settings = {"PIP_EXTRA_INDEX_URL": (tmp_path / "extra").as_uri(), "COIMPORT_CACHE": str(tmp_path / "cache")}
    ran = coimport("run", "--release", "demo", "--peer", "light", cwd=here, env=settings)
    assert ran.code == 0, ran.text
