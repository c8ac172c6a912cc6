"""Finds the job that already publishes a project's wheels, and says how to put the gate before it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from coimport.config.documents import dig
from coimport.errors import UsageError
from coimport.support.files import read_text

_UPLOADS = re.compile(
    r"gh-action-pypi-publish|\b(twine\s+upload|(uv|hatch|poetry|pdm|flit)\s+publish|maturin\s+(upload|publish))\b"
    r"|TWINE_PASSWORD|secrets\.\w*PYPI"  # a script does the upload
)
_ATTACHES_FILES = re.compile(r"action-gh-release|\bgh\s+release\s+(upload|create)")
_MENTIONS_WHEELS = re.compile(r"wheel|\.whl")
_SHELL_COMMENT = re.compile(r"(?m)(^|\s)#.*")
_PLAIN_GLOB = re.compile(r"[\w.*-]+")


@dataclass(frozen=True)
class Publisher:
    """A workflow that publishes. It may have several jobs for that, such as one for TestPyPI."""

    workflow: Path
    jobs: tuple[str, ...]
    needs: tuple[str, ...]
    artifacts: str  # a glob of those that they download


def read_workflow(path: Path) -> Any:
    """Parse a workflow. Every value stays text, as does the key `on`, which YAML 1.1 would read as true."""
    try:
        return yaml.load(read_text(path), yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:  # an escape can name no character
        raise UsageError(f"{path} is not valid YAML", "Fix it, and run this again.", str(error)) from error


def find_publishers(own: Path) -> list[Publisher]:
    """Look among the workflows beside `own`."""
    publishers = []
    for path in sorted(own.parent.glob("*.y*ml")):
        if path != own and path.is_file() and (publisher := publisher_in(read_workflow(path), path)):
            publishers.append(publisher)
    return publishers


def publisher_in(workflow: object, path: Path) -> Publisher | None:
    jobs = dig(workflow, "jobs")
    if not isinstance(jobs, dict):
        return None
    has_wheels = any(_MENTIONS_WHEELS.search(text) for text in _texts(jobs))
    publishing = {name: job for name, job in jobs.items() if _uploads(job) or (has_wheels and _attaches_artifacts(job))}
    if not publishing:
        return None
    needs, downloads = [], []
    for job in publishing.values():
        needs += [name for name in _texts(dig(job, "needs")) if name not in (*publishing, "coimport")]
        downloads += _steps_using("download-artifact", job)
    return Publisher(path, tuple(publishing), tuple(dict.fromkeys(needs)), _artifact_glob(downloads))


def instructions(publisher: Publisher, own: Path, root: Path) -> str:
    where = os.path.relpath(publisher.workflow, root)
    jobs = " and ".join(f"`{job}`" for job in publisher.jobs)
    advice = "To test its files first, add this job there"
    if not publisher.needs:
        advice = (
            "Move its building to a job `build` that uploads the wheels and the sdist as artifacts.\nThen add this job"
        )
    return f"""{where} publishes already, in {jobs}. {advice}:

  coimport:
    needs: [{", ".join(publisher.needs or ["build"])}]
    permissions:
      contents: read
    uses: ./.github/workflows/{own.name}
    with:
      artifacts: "{publisher.artifacts}"

In {jobs}, add `coimport` to `needs`, and download only the artifact `coimport-dist`.
It holds the same files, and exists only if all of them passed."""


def _uploads(job: object) -> bool:
    if any(dig(step, "with", "command") in ("upload", "publish") for step in _steps_using("maturin-action", job)):
        return True
    return any(_UPLOADS.search(text) for text in _texts(job))


def _attaches_artifacts(job: object) -> bool:
    return bool(_steps_using("download-artifact", job)) and any(_ATTACHES_FILES.search(text) for text in _texts(job))


def _steps_using(action: str, job: object) -> list[object]:
    steps = dig(job, "steps")
    if not isinstance(steps, list):
        return []
    return [step for step in steps if action in _text(dig(step, "uses"))]


def _artifact_glob(downloads: list[object]) -> str:
    globs = []
    for step in downloads:
        glob = _text(dig(step, "with", "name") or dig(step, "with", "pattern"))
        if not _PLAIN_GLOB.fullmatch(glob):  # it takes them all, or an expression names them
            return "*"
        if glob not in globs:
            globs.append(glob)
    if len(globs) > 1:
        return "{" + ",".join(globs) + "}"
    return globs[0] if globs else "*"


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _texts(node: object) -> list[str]:
    """List every key and value below `node`, without a script's comments. What an alias repeats is listed once."""
    texts, seen, waiting = [], set(), [node]
    while waiting:
        node = waiting.pop(0)
        if isinstance(node, str):
            texts.append(_SHELL_COMMENT.sub("", node))
        elif isinstance(node, dict | list) and id(node) not in seen:
            seen.add(id(node))
            waiting += [*node, *node.values()] if isinstance(node, dict) else node
    return texts
