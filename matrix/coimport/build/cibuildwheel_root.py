"""Chooses the folder that cibuildwheel runs in. It is `{project}` in the settings, and all that a container sees."""

import os
import re
from pathlib import Path

from coimport.build.staging import repository_of
from coimport.plan.checkout import ask_git
from coimport.support.files import read_text

SETTINGS_FILES = ("pyproject.toml", "cibuildwheel.toml", ".cibuildwheel.toml")
_SCRIPTS = ("CMakeLists.txt", "meson.build", "setup.py", "setup.cfg")
_UPWARD_PATH = re.compile(r"(?<![\w.])\.\.(?:/[\w.+-]+)*(?!\.)")
_LOOKS_UP = re.compile(
    r"setuptools.scm|hatch-vcs|versioneer|versioningit|vcs_tag|git\W+describe|GIT_EXECUTABLE|parent\.parent|parents\["
)
_MEANS_THE_FOLDER = re.compile(r"(?i)\{project\}|test.sources|before.(all|build)|repair.wheel.command")


def working_folder(project: Path) -> Path:
    """The top of the repository, unless the settings were written for the folder that coimport runs in."""
    here = Path.cwd().resolve()
    is_configured = any((here / name).is_file() for name in ("pyproject.toml", "coimport.toml"))
    repository = repository_of(project) if ask_git(project, "ls-files", "--", *SETTINGS_FILES, *_SCRIPTS) else None
    inner = here if is_configured and project.is_relative_to(here) else repository_of(project) or project
    settings = text_of(project, SETTINGS_FILES) + str([each for each in os.environ.items() if "CIBW_" in each[0]])
    scripts = settings + text_of(project, _SCRIPTS)
    reached = (Path(os.path.normpath(project / path)) for path in _UPWARD_PATH.findall(scripts))
    outside = [path for path in reached if os.path.exists(path) and not path.is_relative_to(inner)]
    if repository is None or repository.is_relative_to(inner):
        return Path(os.path.commonpath([inner, *(path for path in outside if path not in project.parents)]))
    named = re.findall(r"\{project\}/([\w./+-]+)", settings)
    is_for_the_top = any(os.path.exists(repository / name) and not os.path.exists(inner / name) for name in named)
    needs_more = outside or is_for_the_top or _LOOKS_UP.search(scripts)
    return repository if needs_more or not _MEANS_THE_FOLDER.search(settings) else inner


def text_of(project: Path, names: tuple[str, ...]) -> str:
    return "\n".join(read_text(project / name) for name in names if (project / name).is_file())
