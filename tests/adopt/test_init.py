import json

import pytest
import yaml

from coimport.adopt.origin import requirement_for, source_in
from coimport.adopt.publisher import Publisher, find_publishers
from coimport.config.load import load_project
from coimport.errors import UsageError
from coimport.plan.cells import plan_cells
from helpers.adopters import commit_all
from helpers.tools import coimport, write_files

PYPROJECT = "# café\n[project]\nname   = 'demo'  # aligned\nrequires-python = '>=3.12'"
SOURCE = "git+https://example.com/team/coimport@v1"
WORKFLOW = ".github/workflows/coimport.yml"
WEEKLY = ".github/workflows/coimport-weekly.yml"
UPLOADER = "jobs:\n  up:\n    needs: wheels\n    steps:\n      - run: twine upload dist/*\n"


def init(folder, *arguments):
    return coimport("init", *arguments, cwd=folder, with_json=False)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def jobs_in(folder):
    return yaml.safe_load((folder / WORKFLOW).read_text())["jobs"]


def requirement_in(folder):
    return yaml.safe_load((folder / WORKFLOW).read_text())["env"]["COIMPORT_REQUIREMENT"]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
def test_init_only_appends_and_does_so_once(tmp_path, encoding, newline):
    (tmp_path / "pyproject.toml").write_text(PYPROJECT, encoding, newline=newline)
    write_files(tmp_path, {"noxfile.py": f"import nox{newline}"})
    before = snapshot(tmp_path)
    assert init(tmp_path, "--source", SOURCE).code == 0
    after = snapshot(tmp_path)
    assert all(after[path].startswith(data) and after[path] != data for path, data in before.items())
    assert "\n" not in after[tmp_path / "pyproject.toml"].decode(encoding).replace(newline, "")
    assert {cell.python for cell in plan_cells(load_project(tmp_path))} == {"3.12", "3.13", "3.14"}
    assert requirement_in(tmp_path) == f"coimport[nox,cibuildwheel] @ {SOURCE}"
    assert "Nothing was changed" in init(tmp_path, "--source", "git+https://example.com/other").text
    assert snapshot(tmp_path) == after


def test_a_local_copy_leaves_a_gap_that_source_fills(tmp_path):
    write_files(tmp_path, {"pyproject.toml": PYPROJECT})
    assert "--source" in init(tmp_path).text
    assert requirement_in(tmp_path) == ""
    init(tmp_path, "--source", SOURCE)
    assert requirement_in(tmp_path).endswith(SOURCE)


@pytest.mark.parametrize("files", [{"setup.py": ""}, {"pyproject.toml": "tool = { ruff = {} }\n"}])
def test_a_project_that_cannot_take_the_table_gets_its_own_file(tmp_path, files):
    init(write_files(tmp_path, files))
    assert load_project(tmp_path).file == tmp_path / "coimport.toml"
    assert {path.name for path in tmp_path.glob("*.*")} == {*files, "coimport.toml", "noxfile.py", ".github"}


def test_a_project_in_a_subfolder_with_its_own_matrix_session(tmp_path):
    commit_all(write_files(tmp_path, {"py/pyproject.toml": PYPROJECT, "py/noxfile.py": "def matrix(session): ...\n"}))
    init(tmp_path, "py")
    text = (tmp_path / WORKFLOW).read_text()
    assert yaml.safe_load(text)["defaults"]["run"]["working-directory"] == "py"
    assert "nox -s coimport --" in text
    assert (tmp_path / "py/noxfile.py").read_text().endswith('    add_sessions("coimport")\n')


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({}, []),
        ({"pyproject.toml": "[project"}, []),
        ({"pyproject.toml": "", ".github/workflows/a.yml": "a: ["}, []),
        ({"pyproject.toml": ""}, ["--source", "coimport"]),
    ],
)
def test_nothing_is_written_after_bad_input(tmp_path, files, arguments):
    before = snapshot(write_files(tmp_path, files))
    assert init(tmp_path, *arguments).code == 2
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("https://me:secret@example.com/a/b.git", "git+https://example.com/a/b.git"),
        (
            "coimport @ git+https://secret@example.com/a@main#subdirectory=x",
            "git+https://example.com/a@main#subdirectory=x",
        ),
        ("git@example.com:a/b.git", "git+ssh://git@example.com/a/b.git"),
        ("https://example.com/coimport-1.tar.gz?token=secret", "https://example.com/coimport-1.tar.gz"),
        ("git+file:///srv/coimport", "git+file:///srv/coimport"),
    ],
)
def test_sources_lose_their_credentials(source, expected):
    assert requirement_for(source) == f"coimport[nox,cibuildwheel] @ {expected}"


@pytest.mark.parametrize("source", ["", "coimport==0.1.0", "https://example.com/${{ github.token }}", "./a\nb: c"])
def test_sources_that_are_refused(source):
    with pytest.raises(UsageError):
        requirement_for(source)


def test_the_installers_record_gives_the_commit():
    record = {"url": "https://me:secret@example.com/a", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    assert source_in(json.dumps(record)) == "git+https://example.com/a@abc"
    assert source_in(json.dumps({"url": "file:///tmp/coimport.whl", "archive_info": {}})) is None
    assert source_in("[]") is None


@pytest.mark.parametrize(
    ("settings", "command", "requires"),
    [
        ("", None, ()),
        (
            'test-command = ["pytest {package}/tests", "echo \\"é\\""]\ntest-requires = "pytest \'numpy >= 2\'"',
            'pytest {project}/tests && echo "é"',
            ("pytest", "numpy >= 2"),
        ),
        (
            'test-command = "pytest ./tests/unit"\ntest-sources = ["tests"]\ntest-groups = ["test"]\n'
            '[dependency-groups]\ntest = ["pytest", {include-group = "data"}]\ndata = ["pandas"]',
            "pytest {project}/tests/unit",
            ("pytest", "pandas"),
        ),
        (
            'test-command = "pytest -q"\ntest-sources = ["pyproject.toml", "tests"]\ntest-extras = ["t"]\n'
            '[project.optional-dependencies]\nt = ["pytest"]',
            "pytest -q {project}/tests",
            ("pytest",),
        ),
    ],
)
def test_cibuildwheels_settings_choose_the_builds_and_the_tests(tmp_path, settings, command, requires):
    assert init(write_files(tmp_path, {"pyproject.toml": f"{PYPROJECT}\n[tool.cibuildwheel]\n{settings}\n"})).code == 0
    config = load_project(tmp_path).config
    assert (config.builds, config.test_command, config.test_requires) == ("cibuildwheel", command, requires)


@pytest.mark.parametrize(
    ("needs", "steps", "expected"),
    [
        (
            "needs: [wheels, sdist]",
            "{download}pattern: cibw-*\n      - run: uv publish",
            (["wheels", "sdist"], "cibw-*"),
        ),
        (
            "needs:\n      - wheels\n      - make-sdist",
            "{download}name: a\n      {download}name: 'b'\n      - uses: pypa/gh-action-pypi-publish@release/v1",
            (["wheels", "make-sdist"], "{a,b}"),
        ),
        ("needs: wheels # all", "{download}path: dist\n      - run: twine upload dist/*", (["wheels"], "*")),
        ("needs: wheels", "{download}name: a\n      - run: gh release upload v1 dist/*", (["wheels"], "a")),
        (
            "needs: wheels",
            "- run: make ship\n        env:\n          KEY: ${{{{ secrets.PYPI_TOKEN }}}}",
            (["wheels"], "*"),
        ),
        ("if: true", "- run: python -m build && twine upload dist/*", (["build"], "*")),
    ],
)
def test_an_existing_publisher_gets_no_rival(tmp_path, needs, steps, expected):
    steps = steps.format(
        download="- name: Fetch\n        uses: actions/download-artifact@v7\n        with:\n          "
    )
    text = f"on: push\njobs:\n  wheels:\n    steps: []\n  upload:\n    {needs}\n    steps:\n      {steps}\n"
    write_files(tmp_path, {"pyproject.toml": PYPROJECT, ".github/workflows/wheels.yaml": text})
    printed = init(tmp_path, "--source", SOURCE).text
    job = yaml.safe_load(next(part for part in printed.split("\n\n") if "uses:" in part))["coimport"]
    assert (job["needs"], job["with"]["artifacts"], job["uses"]) == (*expected, f"./{WORKFLOW}")
    workflow = yaml.safe_load((tmp_path / WORKFLOW).read_text())
    assert (list(workflow[True]), "publish" in workflow["jobs"]) == (["workflow_call"], False)
    assert (tmp_path / ".github/workflows/wheels.yaml").read_text() == text


def test_a_workflow_that_only_mentions_publishing_is_no_publisher(tmp_path):
    text = "on: push\njobs:\n  test:\n    steps:\n      - run: pytest # and later, twine upload\n"
    init(write_files(tmp_path, {"pyproject.toml": PYPROJECT, ".github/workflows/tests.yml": text}))
    assert "build" in jobs_in(tmp_path)


def test_only_publish_writes_a_job_that_uploads(tmp_path):
    init(write_files(tmp_path, {"pyproject.toml": PYPROJECT}))
    assert list(jobs_in(tmp_path)) == ["plan", "build", "gate"]
    assert "trusted publisher" in init(tmp_path, "--publish").text
    assert list(jobs_in(tmp_path)) == ["plan", "build", "gate", "publish"]
    assert "Nothing was changed" in init(tmp_path, "--publish").text


def test_publish_is_refused_where_another_job_uploads(tmp_path):
    before = snapshot(write_files(tmp_path, {"pyproject.toml": PYPROJECT, ".github/workflows/up.yml": UPLOADER}))
    assert init(tmp_path, "--publish").code == 2
    assert snapshot(tmp_path) == before


def test_a_project_that_keeps_its_build_jobs_gets_nothing_for_building(tmp_path):
    pyproject = f'{PYPROJECT}\n[tool.cibuildwheel]\ntest-command = "pytest"\n'
    ran = init(write_files(tmp_path, {"pyproject.toml": pyproject, ".github/workflows/up.yml": UPLOADER}))
    assert load_project(tmp_path).given == {"test-command"}
    assert not (tmp_path / "noxfile.py").exists()
    assert ran.text.strip().endswith(": coimport run --release demo")


@pytest.mark.parametrize(
    "text",
    [
        "{jobs: {up: {needs: [w], steps: [{run: twine upload dist/*}]}}}",
        "x: &up {needs: w, steps: [{run: uv publish}]}\njobs:\n  up: *up\n",
        "jobs:\n  up:\n    needs: w\n    steps:\n    - uses: PyO3/maturin-action@v1\n      with: {command: upload}\n",
    ],
)
def test_a_publisher_is_found_in_any_style_of_yaml(tmp_path, text):
    write_files(tmp_path, {"other.yml": text})
    assert find_publishers(tmp_path / "own.yml") == [Publisher(tmp_path / "other.yml", ("up",), ("w",), "*")]


def test_the_weekly_workflow_tests_the_newest_release_with_the_same_coimport(tmp_path):
    init(write_files(tmp_path, {"pyproject.toml": PYPROJECT}), "--source", SOURCE)
    (tmp_path / WEEKLY).unlink()  # as in a project that 0.2 set up
    init(tmp_path)
    weekly = yaml.safe_load((tmp_path / WEEKLY).read_text())
    assert weekly["env"]["COIMPORT_REQUIREMENT"] == requirement_in(tmp_path)
    assert "coimport plan --release demo --pre" in str(weekly["jobs"]["plan"])


def test_a_private_projects_name_is_not_looked_up_each_week(tmp_path):
    init(write_files(tmp_path, {"pyproject.toml": f"{PYPROJECT}\nclassifiers = ['Private :: Do Not Upload']"}))
    assert not (tmp_path / WEEKLY).exists()


def test_every_job_that_publishes_is_put_behind_the_gate(tmp_path):
    job = "  {}:\n    needs: {}\n    steps:\n      - run: twine upload dist/*\n"
    both = "jobs:\n" + job.format("trial", "wheels") + job.format("pypi", "[trial, sdist]")
    files = {".github/workflows/a.yml": both, ".github/workflows/b.yml": "jobs:\n" + job.format("nightly", "build")}
    parts = init(write_files(tmp_path, {"pyproject.toml": PYPROJECT, **files})).text.split("\n\n")
    jobs = [yaml.safe_load(part)["coimport"] for part in parts if "uses:" in part]
    assert [job["needs"] for job in jobs] == [["wheels", "sdist"], ["build"]]
    assert jobs[0]["permissions"] == {"contents": "read"}  # a caller with `permissions: {}` could not check out
    assert [part.split(", add")[0] for part in parts if ", add `" in part] == ["In `trial` and `pypi`", "In `nightly`"]


def test_test_skip_is_copied_and_what_is_not_is_named(tmp_path):
    settings = (
        'test-command = "pytest"\ntest-skip = "*-win{32,_arm64} *_universal2:arm64 *_universal2:x86_64"\n'
        'before-test = "make data"\nwindows.test-command = "dir"'
    )
    ran = init(write_files(tmp_path, {"pyproject.toml": f"{PYPROJECT}\n[tool.cibuildwheel]\n{settings}\n"}))
    assert load_project(tmp_path).config.test_skip == ("*-win32", "*-win_arm64", "*_universal2")
    assert "not copied: before-test, windows.test-command." in ran.text
