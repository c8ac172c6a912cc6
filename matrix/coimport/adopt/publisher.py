"""Finds the job that already publishes a project's wheels, and says how to put the gate before it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coimport.support.files import read_text

_PUBLISHES = re.compile(
    r"gh-action-pypi-publish|\b(twine\s+upload|(uv|hatch|poetry|pdm|flit)\s+publish|(maturin\s|command:)\s*(upload|publish))\b"
    r"|TWINE_PASSWORD|secrets\.\w*PYPI"  # a script does the upload
)
_ATTACHES_FILES = re.compile(r"(?s)download-artifact.*(action-gh-release|\bgh\s+release\s+(upload|create))")


@dataclass(frozen=True)
class Publisher:
    """A workflow that publishes. It may have several jobs for that, such as one for TestPyPI."""

    workflow: Path
    jobs: tuple[str, ...]
    needs: tuple[str, ...]
    artifacts: str  # a glob of those that they download


def find_publishers(own: Path) -> list[Publisher]:
    """Among the workflows beside `own`. Read as text, since only a few keys matter."""
    found = []
    for workflow in sorted(path for path in own.parent.glob("*.y*ml") if path != own and path.is_file()):
        text = re.sub(r"(?m)(^|\s)#.*", "", read_text(workflow))
        signs = [_PUBLISHES, *([_ATTACHES_FILES] if re.search(r"wheel|\.whl", text) else [])]
        jobs = dict(_jobs(text)) or {"publish": text}  # a layout that is not understood must still get no rival
        if bodies := {job: body for job, body in jobs.items() if any(sign.search(body) for sign in signs)}:
            needs = dict.fromkeys(name for body in bodies.values() for name in _needs(body) if name not in bodies)
            found.append(Publisher(workflow, tuple(bodies), tuple(needs), _downloads("\n".join(bodies.values()))))
    return found


def instructions(publisher: Publisher, own: Path, root: Path) -> str:
    where, jobs = os.path.relpath(publisher.workflow, root), " and ".join(f"`{job}`" for job in publisher.jobs)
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


def _jobs(text: str) -> Iterator[tuple[str, str]]:
    section = re.search(r"(?ms)^jobs:\s*\n(.*?)(?=^\S|\Z)", text)
    if section and (first := re.search(r"(?m)^ +(?=\S)", section[1])):
        parts = re.split(rf"""(?m)^{first[0]}["']?([\w-]+)["']?:.*$""", section[1])
        yield from zip(parts[1::2], parts[2::2], strict=True)


def _needs(body: str) -> tuple[str, ...]:
    found = re.search(r"(?m)^\s*needs:\s*(\[[^\]]*\]|(?:-\s.*\s*)+|.*)", body)
    return tuple(name for name in re.findall(r"\w[\w-]*", found[1]) if name != "coimport") if found else ()


def _downloads(body: str) -> str:
    steps = [step for step in re.split(r"(?m)^\s*- (?=[\w-]+:)", body) if "download-artifact" in step]
    inputs = [step.partition("with:")[2] for step in steps]
    names = [re.search(r"""(?m)^\s*(?:pattern|name):\s*["']?([\w.*-]+)["']?\s*$""", each) for each in inputs]
    found = list(dict.fromkeys(name[1] for name in names if name))
    if not found or not all(names):
        return "*"
    return found[0] if len(found) == 1 else "{" + ",".join(found) + "}"
