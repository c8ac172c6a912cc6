"""Reads the user's exercises, and tells whether a script does any work."""

import ast
import re
from collections.abc import Mapping
from pathlib import Path

from coimport.engine.named import require_module_name
from coimport.engine.runs import Outcome
from coimport.errors import UsageError
from coimport.model.scenarios import Exercise
from coimport.rules.evidence.frames import is_in_exercise
from coimport.support.files import read_text
from coimport.support.syntax import parse_python

_NO_MODULE = re.compile(r"No module named '([^'.]+)'")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def read_exercises(paths: Mapping[str, Path]) -> dict[str, Exercise]:
    exercises = {}
    for module, path in paths.items():
        require_module_name(module)
        source = read_text(path)
        try:
            statements = parse_python(source).body
        except SyntaxError as error:
            raise UsageError(f"{path}, line {error.lineno}: {error.msg}", "Fix the exercise.") from error
        if not statements:
            raise UsageError(f"the exercise {path} is empty", f"Make it call into {module}, and throw from C++.")
        exercises[module] = Exercise(module, source, str(path.absolute()))
    return exercises


def does_something(exercise: Exercise) -> bool:
    """Say whether it has work of its own, or defines a test. The probe calls those, but no other function."""
    if has_statements(exercise.source):
        return True
    for node in ast.walk(parse_python(exercise.source)):
        if isinstance(node, _DEFINITIONS) and node.name.startswith("test"):
            return True
    return False


def packages_imported_by(exercise: Exercise) -> set[str]:
    """Name the top-level packages of its own module and of its `import` statements."""
    modules = [exercise.module]
    for node in ast.walk(parse_python(exercise.source)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules}


def has_statements(source: str | bytes) -> bool:
    """Say whether running it does more than import, define, and print such things as a version."""
    return not all(map(_is_inert, parse_python(source).body))


def _is_inert(statement: ast.stmt) -> bool:
    if isinstance(statement, (*_DEFINITIONS, ast.Import, ast.ImportFrom, ast.Pass)):
        return True
    match statement:
        case ast.Expr(ast.Call(ast.Name("print"), arguments)):
            return all(map(_is_plain_value, arguments))
    return isinstance(getattr(statement, "value", None), ast.Constant)  # a docstring, or NAME = 1


def _is_plain_value(value: ast.expr) -> bool:
    """Accept a constant, a name, or such an attribute as `package.__version__`."""
    if isinstance(value, ast.Constant | ast.Name):
        return True
    return isinstance(value, ast.Attribute) and value.attr.startswith("__") and "(" not in ast.unparse(value)


def package_that_an_exercise_lacks(outcome: Outcome) -> str | None:
    """Name the top-level package that an import in a user's exercise did not find."""
    error = outcome.attempt.error
    missing = _NO_MODULE.match(error.message) if error and error.type == "ModuleNotFoundError" else None
    if not missing:
        return None
    for exercise in outcome.scenario.exercises:
        # Native code has no frame, so its own import fails at the exercise's line too.
        if is_in_exercise(outcome.attempt, exercise) and _names_the_package(exercise, missing[1]):
            return missing[1]
    return None


def _names_the_package(exercise: Exercise, package: str) -> bool:
    for node in ast.walk(parse_python(exercise.source)):
        match node:
            case ast.Call(ast.Name("__import__"), [ast.Constant(str(module)), *_]):
                if module.partition(".")[0] == package:
                    return True
    return package in packages_imported_by(exercise)
