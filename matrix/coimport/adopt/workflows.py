"""The GitHub workflows that `coimport init` writes. One that exists is only ever completed."""

import json
import re
import shlex
from importlib import resources
from pathlib import Path

from coimport.adopt.edits import Edit, appended, replaced
from coimport.adopt.publisher import publisher_in, read_workflow
from coimport.config.documents import dig, read_toml
from coimport.config.load import PYPROJECT
from coimport.config.subjects import read_subject
from coimport.errors import UsageError
from coimport.model.config import Project
from coimport.support.files import read_text

WORKFLOW = ".github/workflows/coimport.yml"
WEEKLY = ".github/workflows/coimport-weekly.yml"
_GAP = 'COIMPORT_REQUIREMENT: "" # TODO: run `coimport init --source URL` to fill this in'
_SDIST = 'python -m build --sdist --outdir "$RUNNER_TEMP/inputs"'
_NO_SOURCE = "it cannot install coimport until you run `coimport init --source URL`"
_TRUST = "On PyPI, add a trusted publisher with the workflow `coimport.yml` and the environment `pypi`."


class Workflows:
    def __init__(self, repository: Path, project: Project, requirement: str | None) -> None:
        """`requirement` is how they install coimport. Without one, they get a marked gap."""
        self.repository = repository
        self.project = project
        self.main = repository / WORKFLOW
        self._existing = read_workflow(self.main) if self.main.exists() else None
        in_use = dig(self._existing, "env", "COIMPORT_REQUIREMENT")  # both workflows install the same coimport
        self.requirement = in_use if in_use and isinstance(in_use, str) else requirement

    def builds(self, *, by_default: bool) -> bool:
        """Tell whether the main workflow builds the wheels, or only tests those of another."""
        if self._existing is None:
            return by_default
        return dig(self._existing, "on", "workflow_call") is None

    def building(self, session: str, *, publish: bool) -> Edit:
        text = self._template("workflow.yml").replace("nox -s matrix", f"nox -s {session}")
        if self.project.config.subjects != (".",):
            commands = [f"{_SDIST} {shlex.quote(subject)}" for subject in self.project.config.subjects]
            text = text.replace(f"{_SDIST} .", json.dumps(" && ".join(commands)))
        edit = self._edit(self.main, text)
        if publish and not publisher_in(self._existing, self.main):
            return self._with_publish_job(edit)
        if self._existing is None:
            return Edit(edit.path, edit.summary, edit.content, "It uploads nothing. To publish to PyPI, add --publish.")
        return edit

    def reusable(self) -> Edit:
        return self._edit(self.main, self._template("reusable_workflow.yml"))

    def weekly(self) -> Edit:
        path, names = self.repository / WEEKLY, published_names(self.project)
        if not names and not path.exists():
            return Edit(path, "not written, because the project is private or its pyproject.toml gives no name")
        flags = " ".join(f"--release {name}" for name in names)
        return self._edit(path, self._template("weekly_workflow.yml").replace("--release NAME", flags))

    def _with_publish_job(self, edit: Edit) -> Edit:
        if self._existing is not None and not (dig(self._existing, "jobs", "gate") and [*self._existing][-1] == "jobs"):
            message = f"{WORKFLOW} does not end with its jobs, or has none called `gate`, so --publish cannot add to it"
            raise UsageError(message, "Remove it, and run this again.")
        content = appended(edit.content or self.main.read_bytes(), self._template("publish_job.yml"), 1)
        return Edit(edit.path, f"{edit.summary}; it now publishes each GitHub release to PyPI", content, _TRUST)

    def _edit(self, path: Path, text: str) -> Edit:
        setting = f"COIMPORT_REQUIREMENT: {json.dumps(self.requirement)}"
        if not path.exists():
            if not self.requirement:
                return Edit(path, f"created, but {_NO_SOURCE}", text.encode())
            return Edit(path, f"created; it installs {self.requirement}", text.replace(_GAP, setting).encode())
        if _GAP not in read_text(path):
            return Edit(path, "exists already")
        if not self.requirement:
            return Edit(path, f"exists already, but {_NO_SOURCE}")
        return Edit(path, f"now installs {self.requirement}", replaced(path.read_bytes(), _GAP, setting))

    def _template(self, name: str) -> str:
        text = resources.files("coimport.adopt").joinpath(name).read_text("utf-8")
        if self.repository == self.project.root:
            return text
        folder = json.dumps(self.project.root.relative_to(self.repository).as_posix())
        return text.replace("working-directory: .", f"working-directory: {folder}")


def published_names(project: Project) -> list[str]:
    """Name the subjects as the index does. A private one is left out: its name there may be a stranger's."""
    names = []
    for path in project.config.subjects:
        folder = project.root / path
        name = read_subject(folder).name
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
            continue
        classifiers = dig(read_toml(folder / PYPROJECT), "project", "classifiers")
        if "Private ::" not in str(classifiers):
            names.append(name)
    return names
