"""Finds a project's config file and loads it."""

import difflib
import os
from pathlib import Path
from typing import Any

from coimport.config.checks import KnownNames, check_config
from coimport.config.documents import dig, read_toml
from coimport.config.parse import parse_table, problems_error
from coimport.errors import UsageError
from coimport.model.config import Config, Project
from coimport.support.rule_names import rule_names

__all__ = ["OWN_FILE", "PYPROJECT", "Project", "is_configured", "load_project", "no_config"]

PYPROJECT = "pyproject.toml"
OWN_FILE = "coimport.toml"


def load_project(start: Path, *, required: bool = True, upward: bool = False) -> Project:
    """`start` is a config file or a folder. If `required` or `upward`, the project may be above that folder."""
    start = Path(os.path.abspath(start))
    if not start.exists():
        raise UsageError(f"{start} does not exist", "Name a project's folder or its config file.")
    root = start.parent if start.is_file() else _nearest_project(start) if required or upward else start
    files = [start] if start.is_file() else [root / name for name in (OWN_FILE, PYPROJECT) if (root / name).is_file()]
    tables = {file: table for file in files if (table := _table_in(file)) is not None}
    if len(tables) > 1 and tables[root / PYPROJECT]:
        raise UsageError(f"both {OWN_FILE} and {PYPROJECT} in {root} configure coimport", "Keep one of them.")
    if not tables:
        if required:
            raise no_config(root)
        return Project(root, None, Config())
    file, table = next(iter(tables.items()))
    config, problems = parse_table(Config, table)
    problems += check_config(config, root, _known_names(config, root))
    if problems:
        raise problems_error(str(file), problems)
    return Project(root, file, config, frozenset([*table, *(f"policy.{key}" for key in table.get("policy", ()))]))


def no_config(root: Path) -> UsageError:
    hint = "Run `coimport init`, or add the table: an empty one is enough."
    return UsageError(f"{root} has no [tool.coimport] table in {PYPROJECT}, and no {OWN_FILE}", hint)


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
