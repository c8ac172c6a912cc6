"""Imports point one way, only the CLI exits, and the rules' pages match the code."""

import ast
import dataclasses
import functools
import subprocess
import sys

import pytest

from coimport.rules import read_rule, reference_page, rule_names
from coimport.rules.evidence.rule import Rule
from helpers.tools import REPOSITORY, coimport

PACKAGE = REPOSITORY / "matrix" / "coimport"
SOURCES = [path for path in sorted(PACKAGE.rglob("*.py")) if "builtin" not in path.parts]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_only_the_cli_exits():
    library = [path for path in SOURCES if part_of(path) != "cli" and "standalone" not in path.parts]
    calls = [
        (path.name, ast.unparse(node))
        for path in library
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("sys.exit", "exit", "os._exit", "SystemExit")
    ]
    assert calls == []


def test_buildcfg_needs_only_the_standard_library():
    names = {name.split(".")[0] for path in (REPOSITORY / "buildcfg").rglob("*.py") for name in imports_of(path)}
    assert names - sys.stdlib_module_names <= {"coimport_buildcfg"}


def test_help_loads_no_third_party_code():
    script = "import sys, coimport.cli as cli; cli.build_parser([]).format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rich", "packaging", "uv", "coimport.model"} & set(loaded)


def test_every_rule_in_the_code_is_explained():
    made = {
        node.args[0].value
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Finding", "Cause", "wrong")
        if node.args and isinstance(node.args[0], ast.Constant)
    }
    assert len(made) > 20
    assert made <= set(rule_names())


@pytest.mark.parametrize("name", rule_names())
def test_every_explained_rule_is_in_the_code(name):
    assert all(read_rule(name).sections.values())
    rule = read_rule(name)
    hooks = [getattr(rule, field.name) for field in dataclasses.fields(rule) if callable(field.default)]
    has_logic = any(hook is not Rule.explain for hook in hooks)
    own_file = PACKAGE / "rules" / f"{name.replace('-', '_')}.py"
    assert has_logic or name in names_in_findings() or is_imported_elsewhere(own_file)


@functools.cache
def names_in_findings():
    """Every string that the code outside rules/ holds, and the first argument of each finding inside it."""
    names = set()
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if part_of(path) != "rules" and isinstance(node, ast.Constant):
                names.add(node.value)
            elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("Finding", "Cause") and node.args:
                names.add(getattr(node.args[0], "value", None))
    return names


def is_imported_elsewhere(rule_file):
    module = f"coimport.rules.{rule_file.stem}"
    return any(name.startswith(module) for path in SOURCES for name in imports_of(path))


def test_the_engine_and_the_commands_import_no_rule():
    named = tuple(f"coimport.rules.{name.replace('-', '_')}" for name in rule_names())
    users = [path for path in SOURCES if part_of(path) in ("engine", "commands")]
    assert users
    assert [path.name for path in users if any(name.startswith(named) for name in imports_of(path))] == []


def test_the_rules_page_is_current():
    assert (REPOSITORY / "docs/reference/rules.md").read_text("utf-8") == reference_page(), "run: nox -s docs"


def test_explain_suggests_the_rule_that_was_meant():
    ran = coimport("explain", "libary-name-clash", with_json=False)
    assert (ran.code, "Did you mean library-name-clash?" in ran.text) == (2, True)
