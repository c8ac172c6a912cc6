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
_BELOW_THE_FOLDER = re.compile(r"\{project\}/([\w./+-]+)")
_MEANS_THE_FOLDER = re.compile(r"(?i)\{project\}|test.sources|before.(all|build)|repair.wheel.command")


def working_folder(project: Path) -> Path:
    """Returns the top of the repository, unless the settings were written for the folder that coimport runs in."""
    inner = _innermost_choice(project)
    settings = text_of(project, SETTINGS_FILES)
    for name, value in os.environ.items():
        if "CIBW_" in name:
            settings += f"\n{name}={value}"
    scripts = f"{settings}\n{text_of(project, _SCRIPTS)}"
    outside = _reached_outside(inner, project, scripts)
    is_tracked = ask_git(project, "ls-files", "--", *SETTINGS_FILES, *_SCRIPTS)
    repository = repository_of(project) if is_tracked else None
    if repository is None or repository.is_relative_to(inner):
        neighbours = [path for path in outside if path not in project.parents]
        return Path(os.path.commonpath([inner, *neighbours]))
    if outside or _LOOKS_UP.search(scripts) or not _MEANS_THE_FOLDER.search(settings):
        return repository
    for name in _BELOW_THE_FOLDER.findall(settings):
        if os.path.exists(repository / name) and not os.path.exists(inner / name):
            return repository
    return inner


def _innermost_choice(project: Path) -> Path:
    here = Path.cwd().resolve()
    is_configured = (here / "pyproject.toml").is_file() or (here / "coimport.toml").is_file()
    if is_configured and project.is_relative_to(here):
        return here
    return repository_of(project) or project


def _reached_outside(folder: Path, project: Path, scripts: str) -> list[Path]:
    """Lists what the build scripts reach by `..` that lies outside `folder`."""
    outside = []
    for relative in _UPWARD_PATH.findall(scripts):
        path = Path(os.path.normpath(project / relative))
        if os.path.exists(path) and not path.is_relative_to(folder):
            outside.append(path)
    return outside


def text_of(project: Path, names: tuple[str, ...]) -> str:
    return "\n".join(read_text(project / name) for name in names if (project / name).is_file())
