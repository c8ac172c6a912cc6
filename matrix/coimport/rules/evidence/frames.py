"""From stacks and module names to the files to blame."""

from collections.abc import Iterable

from coimport.model.binaries import Inventory
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name, is_runtime, is_system_library
from coimport.model.scenarios import Attempt, Stack

SYSTEM = "(system)"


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


def culprit_for_module(module: str, attempt: Attempt, inventory: Inventory) -> Culprit:
    """The module's own binary, or else one that its package loaded, or else its source file."""
    if "/" in module:  # a library that was being loaded or closed by its path
        return culprit_at(
            next((each.path for each in inventory.binaries if module.endswith(each.path)), module), inventory
        )
    natives = [binary for binary in inventory.binaries if binary.module]
    if exact := next((binary for binary in natives if binary.module == module), None):
        return exact.culprit
    stem, loaded = module.replace(".", "/"), set(attempt.loaded)
    for path in (f"{stem}/__init__.py", f"{stem}.py"):
        if owner := next((each for each in inventory.distributions if path in each.files), None):
            own = [binary for binary in natives if binary.distribution == owner.name and binary.path in loaded]
            return own[0].culprit if len(own) == 1 else Culprit(owner.name, path, owner.version)
    return Culprit(module.partition(".")[0], stem)


def culprits_of(attempt: Attempt, inventory: Inventory) -> tuple[Culprit, ...]:
    """Where a failure happened, likeliest first. That need not be its cause."""
    on_stack = libraries_on(faulting_stack(attempt))
    found = culprits_at([*on_stack[:1], destructor_owner(attempt), *on_stack, attempt.extension], inventory)
    modules = [attempt.module] if attempt.module else [step.module for step in attempt.steps if step.module][-1:]
    own = [culprit for culprit in found if culprit.distribution != SYSTEM]
    return found if own else (*(culprit_for_module(module, attempt, inventory) for module in modules), *found)


def name(culprit: Culprit) -> str:
    return file_name(culprit.file)
