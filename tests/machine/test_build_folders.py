"""Where a build works. Windows has no symbolic links to spare, and little room in a path."""

import os
import tempfile
from pathlib import Path

import pytest

from coimport.build.building import missing_for
from coimport.build.sources import read_sources
from coimport.build.staging import stage
from coimport.isolation.subjects import build_subject
from coimport.model.config import Isolation
from coimport.model.targets import RELEASE_TOOLCHAIN, Build, host_target
from coimport.support import cache
from helpers.projects import make_project
from helpers.tools import REPOSITORY, unavailable, write_files


@pytest.fixture
def other_drive(tmp_path):
    """A folder that no hard link from `tmp_path` can reach."""
    (tmp_path / "file").touch()
    for parent in filter(os.path.isdir, (REPOSITORY.anchor + "dev/shm", REPOSITORY)):
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            try:
                os.link(tmp_path / "file", Path(folder, "file"))
            except OSError:
                yield Path(folder)
                return
    pytest.skip("this machine has one drive")


def test_a_file_above_the_project_reaches_a_copy_on_another_drive(tmp_path, other_drive):
    write_files(tmp_path, {"a/b/VERSION": "1.2", "a/b/python/setup.py": ""})
    copy = stage(read_sources(tmp_path / "a/b/python"), other_drive / "copy", [])
    assert (copy.parent / "VERSION").read_text() == "1.2"


def test_the_build_folder_has_a_short_path(tmp_path):
    build = Build(host_target(), RELEASE_TOOLCHAIN[host_target().platform])
    if obstacle := missing_for(build, "host"):
        unavailable(obstacle.message)
    setup = "import os, setuptools; print('in', os.environ['COIMPORT_BUILD_FOLDER']); setuptools.setup()"
    project = make_project(tmp_path / ("long" * 20), {"setup.py": setup}, backend="setuptools", requires=())
    log = build_subject(project, build, builder="host", isolation=Isolation()).log
    folder = next(line[3:] for line in log.splitlines() if line.startswith("in "))
    assert len(str(Path(folder).relative_to(cache.root().resolve()))) < 24
