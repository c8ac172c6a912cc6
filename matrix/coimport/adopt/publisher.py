"""Finds the job that already publishes a project's wheels, and says how to put the gate before it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coimport.support.files import read_text

_PUBLISHES = re.compile(
    r"gh-action-pypi-publish|\b(twine\s+upload|(uv|hatch|poetry|pdm|flit)\s+publish|maturin\s+upload)\b"
)
_PUBLISHES_WITH_MATURIN = re.compile(r"\bcommand:\s*upload\b")


@dataclass(frozen=True)
class Publisher:
    workflow: Path
    job: str
    needs: tuple[str, ...]
    artifacts: str  # a glob of those that it downloads


def find_publisher(own: Path) -> Publisher | None:
    """Among the workflows beside `own`. Read as text, since only a few keys matter."""
    for workflow in sorted(path for path in own.parent.glob("*.y*ml") if path != own and path.is_file()):
        for job, body in _jobs(re.sub(r"(?m)(^|\s)#.*", "", read_text(workflow))):
            if _PUBLISHES.search(body) or _PUBLISHES_WITH_MATURIN.search(body):
                return Publisher(workflow, job, _needs(body), _downloads(body))
    return None


def instructions(publisher: Publisher, own: Path, root: Path) -> str:
    where, job = os.path.relpath(publisher.workflow, root), publisher.job
    advice = f"The job `{job}` in {where} publishes already. To test its files first, add this job there"
    if not publisher.needs:
        advice = f"The job `{job}` in {where} publishes already. Move its building to a job `build` that uploads the "
        advice += "wheels and the sdist as artifacts. Then add this job"
    return f"""{advice}:

  coimport:
    needs: [{", ".join(publisher.needs or ["build"])}]
    uses: ./.github/workflows/{own.name}
    with:
      artifacts: "{publisher.artifacts}"

In `{job}`, set `needs: coimport`, and give its download-artifact step `name: coimport-dist` in place of its own name
or pattern. That artifact holds the same files, once all of them have passed."""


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
    found = [name[1] for name in names if name]
    if not found or len(found) < len(names):
        return "*"
    return found[0] if len(found) == 1 else "{" + ",".join(found) + "}"
