"""From stacks and module names to the files to blame."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from coimport.model.binaries import Inventory
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name, is_runtime, is_system_library
from coimport.model.scenarios import Attempt, Change, Stack

SYSTEM = "(system)"
_STANDARD = re.compile(r"/lib/python3\.\d+t?/|/Lib/")


def libraries_on(stack: Stack | None) -> list[str]:
    """Innermost first, without the interpreter and the C and C++ runtimes. Wheels' libraries come before others."""
    paths = dict.fromkeys(frame.library for frame in (stack.frames if stack else ()))
    return sorted((path for path in paths if path and not is_runtime(path)), key=is_system_library)


def faulting_stack(attempt: Attempt) -> Stack | None:
    return attempt.stacks[0] if attempt.stacks else None


def destructor_owner(attempt: Attempt) -> str | None:
    return next((moment.library for moment in attempt.timeline if moment.died), None)


def culprit_at(path: str, inventory: Inventory) -> Culprit:
    if binary := next((each for each in inventory.binaries if each.path == path), None):
        return binary.culprit
    owner = next((each for each in inventory.distributions if path in each.files), None)
    return Culprit(owner.name, path, owner.version) if owner else Culprit(SYSTEM, path)


def culprits_at(paths: Iterable[str | None], inventory: Inventory) -> tuple[Culprit, ...]:
    return tuple(culprit_at(path, inventory) for path in dict.fromkeys(paths) if path)


def distribution_of_module(module: str, inventory: Inventory) -> str:
    """The distribution that installs `module`, or an empty string."""
    stem = module.replace(".", "/")
    natives = (binary.distribution for binary in inventory.binaries if binary.module == module)
    files = (f"{stem}/__init__.py", f"{stem}.py")
    sources = (each.name for each in inventory.distributions if any(file in each.files for file in files))
    return next(natives, None) or next(sources, "")


def culprit_for_module(module: str, attempt: Attempt, inventory: Inventory) -> Culprit:
    """The module's own binary, or else the first that its package loaded, or else its source file."""
    if "/" in module:  # a library that was being loaded or closed by its path
        paths = (each.path for each in inventory.binaries if module.endswith(each.path))
        return culprit_at(next(paths, module), inventory)
    if exact := next((binary for binary in inventory.binaries if binary.module == module), None):
        return exact.culprit
    stem, owner = module.replace(".", "/"), distribution_of_module(module, inventory)
    own = {binary.path: binary for binary in inventory.binaries if binary.distribution == owner}
    if loaded := sorted((own[path] for path in attempt.loaded if path in own), key=lambda each: not each.module):
        return loaded[0].culprit
    sources = (culprit_at(path, inventory) for path in (f"{stem}/__init__.py", f"{stem}.py"))
    return next((each for each in sources if each.distribution != SYSTEM), Culprit(module.partition(".")[0], stem))


def places_of(attempt: Attempt, inventory: Inventory) -> tuple[Culprit, ...]:
    """The files that the stacks show a failure in, innermost first. That need not be its cause."""
    on_stack = libraries_on(faulting_stack(attempt))
    found = culprits_at([*on_stack[:1], destructor_owner(attempt), *on_stack, attempt.extension], inventory)
    if any(culprit.distribution != SYSTEM for culprit in found):
        return found
    in_python = takewhile(lambda each: each.distribution != SYSTEM, _outside_the_standard_library(attempt, inventory))
    installed = list(in_python)
    importing = [each for each in installed if each.file == failing_module_file(attempt)]
    return *(importing or installed)[:1], *found


def failing_module_file(attempt: Attempt) -> str | None:
    """The innermost file whose import was running, and not a function that it called."""
    bodies = re.findall(r'File "(.*)", line \d+, in <module>', attempt.python_stack)
    files = (path for body in bodies[-1:] for path in attempt.python_files if body.replace("\\", "/").endswith(path))
    return next(files, None)


def _outside_the_standard_library(attempt: Attempt, inventory: Inventory) -> Iterator[Culprit]:
    files = (path for path in attempt.python_files if not (is_system_library(path) and _STANDARD.search(path)))
    return (culprit_at(path, inventory) for path in files)


def culprits_of(attempt: Attempt, inventory: Inventory) -> tuple[Culprit, ...]:
    """As `places_of`. Where the stacks show no package, the one whose import or exercise was running comes first."""
    found = places_of(attempt, inventory)
    if any(culprit.distribution != SYSTEM for culprit in found):
        return found
    modules = [attempt.module] if attempt.module else [step.module for step in attempt.steps if step.module][-1:]
    named = (*(culprit_for_module(module, attempt, inventory) for module in modules), *found)
    return named or (Culprit(SYSTEM, "the program"),)


def changes_in(attempt: Attempt) -> list[Change]:
    """Those that imports made. An exercise may ask for one."""
    return [change for step in attempt.steps for change in step.changes if change.module and change.file]


def name(culprit: Culprit) -> str:
    """A file with its package, since many packages have a `_core`."""
    file = culprit.file if culprit.file.endswith(".py") and culprit.distribution != SYSTEM else file_name(culprit.file)
    return file if culprit.distribution in (SYSTEM, "") else f"{culprit.distribution}'s {file}"
