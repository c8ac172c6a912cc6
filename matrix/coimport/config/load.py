"""Finds a project's config file and loads it."""

import difflib
import os
from pathlib import Path
from typing import Any

from coimport.config.checks import KnownNames, check_config
from coimport.config.documents import dig, read_toml
from coimport.config.parse import parse_config
from coimport.errors import UsageError
from coimport.model.config import Config, Project
from coimport.support.rule_names import rule_names

__all__ = ["OWN_FILE", "PYPROJECT", "Project", "is_configured", "load_project"]

PYPROJECT = "pyproject.toml"
OWN_FILE = "coimport.toml"


def load_project(start: Path, *, required: bool = True) -> Project:
    """`start` is a config file or a folder. A required config is also looked for above a folder that is no project."""
    start = Path(os.path.abspath(start))
    if not start.exists():
        raise UsageError(f"{start} does not exist", "Name a project's folder or its config file.")
    root = start.parent if start.is_file() else _nearest_project(start) if required else start
    files = [start] if start.is_file() else [root / name for name in (OWN_FILE, PYPROJECT) if (root / name).is_file()]
    tables = {file: table for file in files if (table := _table_in(file)) is not None}
    if len(tables) > 1 and tables[root / PYPROJECT]:
        raise UsageError(f"both {OWN_FILE} and {PYPROJECT} in {root} configure coimport", "Keep one of them.")
    if not tables:
        if required:
            hint = "Run `coimport init`, or add the table: an empty one is enough."
            raise UsageError(f"{root} has no [tool.coimport] table in {PYPROJECT}, and no {OWN_FILE}", hint)
        return Project(root, None, Config())
    file, table = next(iter(tables.items()))
    config, problems = parse_config(table)
    problems += check_config(config, root, _known_names(config, root))
    if problems:
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        listed = "".join(f"\n  {problem}" for problem in problems)
        raise UsageError(f"{file} has {count}:{listed}", "Every key is described in docs/reference/config.md.")
    return Project(root, file, config, frozenset(table))


def is_configured(root: Path) -> bool:
    """Whether this very folder has a config, right or wrong."""
    if (root / OWN_FILE).is_file():
        return True
    try:
        return dig(read_toml(root / PYPROJECT), "tool", "coimport") is not None
    except UsageError:
        return False


def _nearest_project(start: Path) -> Path:
    marks = (OWN_FILE, PYPROJECT, "setup.py", ".git")
    return next((each for each in (start, *start.parents) if any((each / mark).exists() for mark in marks)), start)


def _table_in(file: Path) -> dict[str, Any] | None:
    document = read_toml(file)
    table, tools = dig(document, "tool", "coimport"), document.get("tool")
    if file.name != PYPROJECT and (table is None or len(document) > 1) and "project" not in document:
        return document
    if table is None and isinstance(tools, dict) and (close := difflib.get_close_matches("coimport", tools, 1, 0.85)):
        raise UsageError(f"{file} has a table [tool.{close[0]}]", "Did you mean [tool.coimport]?")
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"tool.coimport in {file} is not a table", "Head it [tool.coimport], with single brackets.")
    return table


def _known_names(config: Config, root: Path) -> KnownNames:
    rules = rule_names()
    if not config.contracts:
        return KnownNames(rules, ())
    from coimport.peers.profiles import load_profiles

    profiles = load_profiles([root / path for path in config.profiles if (root / path).is_file()])
    return KnownNames(rules, profiles.contract_names())
