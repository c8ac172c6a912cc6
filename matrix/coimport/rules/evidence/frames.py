"""From stacks and module names to the files to blame."""

import os
import re
from collections.abc import Iterable

from coimport.model.attempts import Attempt, Change, Stack
from coimport.model.binaries import Binary, Inventory
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name, is_runtime, is_system_library
from coimport.model.scenarios import Exercise

SYSTEM = "(system)"
_STANDARD = re.compile(r"/lib/python3\.\d+t?/|/Lib/")


def libraries_on(stack: Stack | None) -> list[str]:
    """List a stack's libraries, innermost first, without the interpreter and the C and C++ runtimes.

    Wheels' libraries come before others.
    """
    if not stack:
        return []
    paths = dict.fromkeys(frame.library for frame in stack.frames)
    return sorted((path for path in paths if path and not is_runtime(path)), key=is_system_library)


def faulting_stack(attempt: Attempt) -> Stack | None:
    return attempt.stacks[0] if attempt.stacks else None


def destructor_owner(attempt: Attempt) -> str | None:
    return next((moment.library for moment in attempt.timeline if moment.died), None)


def culprit_at(path: str, inventory: Inventory) -> Culprit:
    for binary in inventory.binaries:
        if binary.path == path:
            return binary.culprit
    for distribution in inventory.distributions:
        if path in distribution.files:
            return Culprit(distribution.name, path, distribution.version)
    return Culprit(SYSTEM, path)


def culprits_at(paths: Iterable[str | None], inventory: Inventory) -> tuple[Culprit, ...]:
    return tuple(culprit_at(path, inventory) for path in dict.fromkeys(paths) if path)


def distribution_of_module(module: str, inventory: Inventory) -> str:
    """Name the distribution that installs `module`, or return an empty string."""
    binary = _binary_of(module, inventory)
    if binary and binary.distribution:
        return binary.distribution
    source = _source_of(module, inventory)
    return source.distribution if source else ""


def _source_of(module: str, inventory: Inventory) -> Culprit | None:
    stem = module.replace(".", "/")
    for distribution in inventory.distributions:
        for path in (f"{stem}/__init__.py", f"{stem}.py", f"{stem}/__init__.pyc", f"{stem}.pyc"):
            if path in distribution.files:
                return Culprit(distribution.name, path, distribution.version)
    return None


def _binary_of(module: str, inventory: Inventory) -> Binary | None:
    return next((binary for binary in inventory.binaries if binary.module == module), None)


def culprit_for_module(module: str, attempt: Attempt, inventory: Inventory) -> Culprit:
    """Blame the module's own binary, or else the first that its package loaded, or else its source file."""
    if "/" in module:  # a library that was being loaded or closed by its path
        paths = (binary.path for binary in inventory.binaries if module.endswith(binary.path))
        return culprit_at(next(paths, module), inventory)
    if exact := _binary_of(module, inventory):
        return exact.culprit

    owner = distribution_of_module(module, inventory)
    own = {binary.path: binary for binary in inventory.binaries if binary.distribution == owner}
    loaded = [own[path] for path in attempt.loaded if path in own]
    if loaded:
        extensions = [binary for binary in loaded if binary.module]
        return (extensions or loaded)[0].culprit
    return _source_of(module, inventory) or Culprit(module.partition(".")[0], module.replace(".", "/"))


def package_of(module: str, attempt: Attempt, inventory: Inventory) -> Culprit:
    """Stand for a module by its Python file, or that of the nearest package above it in the same distribution."""
    guess = culprit_for_module(module, attempt, inventory)
    while module and "/" not in module:
        source = _source_of(module, inventory)
        if source and source.distribution == guess.distribution:
            return source
        module = module.rpartition(".")[0]
    return guess


def places_of(attempt: Attempt, inventory: Inventory) -> tuple[Culprit, ...]:
    """List the files that the stacks show a failure in, innermost first. That need not be its cause."""
    on_stack = libraries_on(faulting_stack(attempt))
    found = culprits_at([*on_stack[:1], destructor_owner(attempt), *on_stack, attempt.extension], inventory)
    if any(culprit.distribution != SYSTEM for culprit in found):
        return found
    installed = _innermost_installed_sources(attempt, inventory)
    if not installed:
        return found
    being_imported = failing_module_file(attempt)
    for source in installed:
        if source.file == being_imported:
            return source, *found
    return installed[0], *found


def is_in_exercise(attempt: Attempt, exercise: Exercise) -> bool:
    """Say whether the innermost Python frame is one of the exercise's own."""
    if not attempt.python_files or not exercise.path:
        return False
    return os.path.normpath(attempt.python_files[0]) == os.path.normpath(exercise.path)


def failing_module_file(attempt: Attempt) -> str | None:
    """Find the innermost file whose import was running, and not a function that it called."""
    bodies = re.findall(r'File "(.*)", line \d+, in <module>', attempt.python_stack)
    if not bodies:
        return None
    innermost = bodies[-1].replace("\\", "/")
    return next((path for path in attempt.python_files if innermost.endswith(path)), None)


def _innermost_installed_sources(attempt: Attempt, inventory: Inventory) -> list[Culprit]:
    """List the Python stack's files up to the first that no distribution owns. The standard library's are skipped."""
    sources = []
    for path in attempt.python_files:
        if is_system_library(path) and _STANDARD.search(path):
            continue
        source = culprit_at(path, inventory)
        if source.distribution == SYSTEM:
            break
        sources.append(source)
    return sources


def culprits_of(attempt: Attempt, inventory: Inventory) -> tuple[Culprit, ...]:
    """Do as `places_of`. Where the stacks show no package, the one whose import or exercise ran comes first."""
    found = places_of(attempt, inventory)
    if any(culprit.distribution != SYSTEM for culprit in found):
        return found
    if module := _last_module(attempt):
        return culprit_for_module(module, attempt, inventory), *found
    return found or (Culprit(SYSTEM, "the program"),)


def culprits_without_a_cause(attempt: Attempt, inventory: Inventory) -> tuple[Culprit, ...]:
    """Do as `culprits_of`, but name the package, and no binary that merely happened to be loaded."""
    first, *others = culprits_of(attempt, inventory)
    module = _last_module(attempt)
    if module and first not in places_of(attempt, inventory):
        first = package_of(module, attempt, inventory)
    return first, *others


def _last_module(attempt: Attempt) -> str | None:
    return attempt.module or next((step.module for step in reversed(attempt.steps) if step.module), None)


def changes_in(attempt: Attempt) -> list[Change]:
    """List the changes that imports made. An exercise may ask for one, so its own are left out."""
    changes: list[Change] = []
    for step in attempt.steps:
        changes += [change for change in step.changes if change.module and change.file]
    return changes


def name(culprit: Culprit) -> str:
    """Name a file with its package, since many packages have a `_core`."""
    if culprit.distribution == SYSTEM:
        return file_name(culprit.file)
    file = culprit.file if culprit.file.endswith(".py") else file_name(culprit.file)
    return f"{culprit.distribution}'s {file}" if culprit.distribution else file
