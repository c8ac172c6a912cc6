"""Decides for which wheels a `test-command` that passed counts as an exercise."""

import contextlib
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from coimport.engine.exercises import has_statements
from coimport.model.attempts import Attempt
from coimport.model.binaries import Inventory
from coimport.model.findings import Gap
from coimport.release.installed import InstalledCell
from coimport.support.words import count


@dataclass(frozen=True)
class Credit:
    exercised: frozenset[str] = frozenset()
    attempts: tuple[Attempt, ...] = ()  # those that exercised a subject
    summary: str = ""
    gaps: tuple[Gap, ...] = ()
    not_tried: tuple[str, ...] = ()


def credit_for(attempt: Attempt, line: str, installed: InstalledCell, tops: Collection[str]) -> Credit:
    """It is an exercise only for the wheels that it really loaded, and only if a test ran."""
    for name, path in attempt.origins.items():
        if name in tops and not any(path in found.files for found in installed.inventory.distributions):
            hint = "Make the tests import the installed package, and not the sources."
            return Credit(gaps=(Gap(f"`test-command` imported {name} from {path}, and not from the wheel", hint),))
    if not attempt.steps:
        message = "`test-command` started no Python of the cell's, or one with -S, so it never met the peers"
        return Credit(gaps=(Gap(message, "Start the tests with the `python` that is first on PATH."),))
    if reason := _why_it_tests_nothing(attempt, line, installed):
        return Credit(not_tried=(reason,))
    own = {subject.distribution for subject in installed.subjects}
    used = own & _used_distributions(attempt, installed.inventory)
    unused = []
    for name in sorted(own - used):
        unused.append(f"`test-command` loaded no native code of {name}, so it does not count as its exercise.")
    summary = f"{line} ({count(attempt.tests.passed, 'test')} passed)" if attempt.tests else line
    return Credit(frozenset(used), (attempt,), summary if used else "", not_tried=tuple(unused))


def _used_distributions(attempt: Attempt, inventory: Inventory) -> set[str]:
    """List those whose native code was loaded, and those with none that were imported."""
    loaded = set(attempt.loaded)
    used = {binary.distribution for binary in inventory.binaries if binary.path in loaded}
    native = {binary.distribution for binary in inventory.binaries}
    for distribution in inventory.distributions:
        if distribution.name not in native and distribution.files.keys() & attempt.origins.values():
            used.add(distribution.name)
    return used


def _why_it_tests_nothing(attempt: Attempt, line: str, installed: InstalledCell) -> str:
    if attempt.tests:
        if attempt.tests.passed:
            return ""
        return "`test-command` ran no test, or skipped them all, so it does not count as an exercise."
    if attempt.incidents:
        return "`test-command` ran no test and a part of it failed, so it does not count as an exercise."
    if _only_defines(attempt, line, installed):
        return "`test-command` ran no test and it only imports and defines things, so it does not count as an exercise."
    return ""


def _only_defines(attempt: Attempt, line: str, installed: InstalledCell) -> bool:
    script = attempt.notes.get("script", "")
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        if script != "-c":
            return not has_statements(Path(installed.prober.host.local(script)).read_bytes())
        sources = [source for flag, source in pairwise(shlex.split(line)) if flag == "-c"]
        return bool(sources) and not any(map(has_statements, sources))
    return False
