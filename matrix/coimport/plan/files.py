"""Locked plans on disk."""

import json
from pathlib import Path
from typing import TypeVar

from coimport.config.load import no_config
from coimport.errors import UnreadableError, UsageError
from coimport.model.codec import DecodeError, decode
from coimport.model.config import Project
from coimport.model.migration import migrated
from coimport.model.plans import Plan
from coimport.model.results import SCHEMA
from coimport.plan.overrides import with_overrides
from coimport.plan.staleness import stale_reasons
from coimport.support.files import digest_of, read_text
from coimport.support.shell import shell_line

T = TypeVar("T")


def plan_digest(plan: Plan) -> str:
    return digest_of(plan)


def read_plan(path: Path, project: Project) -> Plan:
    hint = f"Lock it again with `coimport plan --lock {path}`, and the same --wheels if it had that."
    try:
        plan = read_saved(Plan, path)
    except UnreadableError as error:
        raise UsageError(f"the plan {path} {error.message}", hint) from error
    if not project.file and not plan.files:
        raise no_config(project.root)
    if reasons := stale_reasons(plan, with_overrides(project, plan.overrides)):
        raise UsageError(f"the plan {path} does not fit this project: {'; '.join(reasons)}", hint)
    return plan


def run_command(plan: Plan, out: Path, cell: str) -> str:
    """The command that makes one cell's results in a run's folder."""
    words = ["coimport", "run", "--plan", str(out / "plan.json")]
    if plan.files and not plan.overrides.releases:
        words += ["--wheels", "DIR"]
    return shell_line([*words, "--cell", cell, "--out", str(out)])


def read_saved(kind: type[T], path: Path) -> T:
    """A JSON file that coimport wrote. The error's message completes "the file ..."."""
    if not path.is_file():
        raise UnreadableError("is not a file" if path.exists() else "is missing")
    try:
        text = read_text(path).strip()
    except UsageError as error:
        raise UnreadableError(f"cannot be read: {error.message}") from error
    try:
        value = json.loads(text or "null")
    except (ValueError, RecursionError) as error:
        is_cut = text.startswith("{") and text.count("{") > text.count("}")
        raise UnreadableError("is cut short" if is_cut else "is not JSON") from error
    if not value:
        raise UnreadableError("is empty")
    if isinstance(value, dict) and value.get("schema", SCHEMA) != SCHEMA:
        raise UnreadableError(f"has schema {value['schema']!r:.20}, and this coimport reads schema {SCHEMA}")
    try:
        return decode(kind, migrated(value))
    except DecodeError as error:
        raise UnreadableError(f"is malformed: {error}") from error
