import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coimport.errors import IncompleteError
from coimport.model.config import Config
from coimport.model.targets import Platform, Toolchain
from coimport.plan.cells import by_build, cells_of, plan_cells
from coimport.plan.jobs import job_matrix, select
from helpers.adopters import configured
from helpers.tools import coimport, write_files

LINUX = 'platforms = ["linux"]\npythons = ["3.10", "3.12", "3.13"]'


def ids(project):
    return [cell.id for cell in plan_cells(project)]


def test_the_default_platforms_and_toolchains(tmp_path):
    assert ids(configured(tmp_path, 'pythons = ["3.12"]')) == [
        "cp312-manylinux_x86_64-gcc",
        "cp312-win_amd64-msvc",
        "cp312-macosx_arm64-clang",
    ]


@pytest.mark.parametrize(
    ("requires", "expected"),
    [(">=3.8", ["3.11", "3.12", "3.13", "3.14"]), (">=3.12.2,<3.14", ["3.12", "3.13"]), ("<3.10", ["3.8", "3.9"])],
)
def test_the_default_pythons_follow_requires_python(tmp_path, requires, expected):
    project = configured(tmp_path, 'platforms = ["linux"]', f'[project]\nrequires-python = "{requires}"')
    assert [cell.python for cell in plan_cells(project)] == expected


@pytest.mark.parametrize(
    ("before", "files"),
    [
        ('[tool.scikit-build]\nwheel.py-api = "cp311"', {}),
        ('[[tool.scikit-build.overrides]]\nif.python-version = ">=3.12"\nwheel.py-api = "cp312"', {}),
        ('[tool.distutils.bdist_wheel]\npy-limited-api = "cp312"', {}),
        ('[tool.maturin]\nfeatures = ["pyo3/abi3-py311"]', {}),
        ("", {"setup.cfg": "[bdist_wheel]\npy_limited_api = cp312"}),
        ("", {"setup.py": 'setup(options={"bdist_wheel": {"py_limited_api": "cp312"}})'}),
    ],
)
def test_one_abi3_build_has_several_cells(tmp_path, before, files):
    assert ids(configured(write_files(tmp_path, files), LINUX, before)) == [
        "cp310-manylinux_x86_64-gcc",
        "cp312-manylinux_x86_64-gcc-py3.12",
        "cp312-manylinux_x86_64-gcc-py3.13",
    ]


@pytest.mark.parametrize(
    ("backend", "pythons"),
    [
        ('[tool.scikit-build]\nwheel.py-api = "cp38"', "3.9 3.10 3.11 3.12 3.13 3.14 3.15"),
        ("[tool.meson-python]\nlimited-api = true", "3.11 3.12 3.13 3.14 3.15"),  # tagged for the Python that built it
    ],
)
def test_an_abi3_build_is_tested_on_every_python_that_will_install_it(tmp_path, backend, pythons):
    cells = plan_cells(
        configured(tmp_path, 'platforms = ["linux"]', f'[project]\nrequires-python = ">=3.9"\n{backend}')
    )
    assert [cell.python for cell in cells] == pythons.split()
    assert {cell.build.id for cell in cells} == {"cp311-manylinux_x86_64-gcc"}


def test_selection(tmp_path):
    cells = plan_cells(configured(tmp_path, f'{LINUX}\nabi3 = "3.12"'))
    assert select(cells, ["cp312-manylinux_x86_64-gcc"], Config()) == cells[1:]
    assert select(cells, ["*py3.13", "cp310-*"], Config()) == (cells[0], cells[2])
    with pytest.raises(IncompleteError, match=r"no cell matches '\*win\*'"):
        select(cells, ["cp310-*", "*win*"], Config())


def test_the_job_matrix_is_printed_and_set_as_an_output(tmp_path):
    configured(tmp_path, 'pythons = ["3.12"]\ntoolchains.windows = ["msvc", "mingw"]')
    ran = coimport("plan", "--github", cwd=tmp_path, env={"GITHUB_OUTPUT": str(tmp_path / "output")})
    jobs = json.loads(ran.text)["include"]
    assert [job["os"] for job in jobs] == ["ubuntu-24.04", "windows-2025", "windows-2025", "macos-15"]
    assert [job["build"] for job in jobs] == [cell["id"] for cell in ran.result["cells"]]
    assert ran.text.strip() in (tmp_path / "output").read_text()


def lists(*values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=4).map(tuple)


CONFIGS = st.builds(
    Config,
    pythons=lists("3.8", "3.9", "3.10", "3.12", "3.14"),
    platforms=lists(*Platform),
    archs=st.dictionaries(st.sampled_from(Platform), lists("x86_64", "AMD64", "arm64", "aarch64")),
    toolchains=st.dictionaries(st.sampled_from(Platform), lists(*Toolchain)),
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(CONFIGS, st.none() | st.integers(8, 15))
def test_each_cell_is_in_exactly_one_job(config, abi3_minor):
    cells = list(cells_of(config, config.pythons, abi3_minor))
    assert len({cell.id for cell in cells}) == len(cells)
    assert {(cell.target.platform, cell.python) for cell in cells} == {
        (platform, python) for platform in config.platforms for python in config.pythons
    }
    jobs = job_matrix(cells, config)["include"]
    taken = [cell.id for job in jobs for cell in select(cells, [job["build"]], config)]
    assert sorted(taken) == sorted(cell.id for cell in cells)
    for build, its_cells in by_build(cells).items():
        assert build.target.python == its_cells[0].python
    assert list(cells_of(config, reversed(config.pythons), abi3_minor)) == cells
