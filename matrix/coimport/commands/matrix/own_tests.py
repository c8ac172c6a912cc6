"""A project's `test-command`, as evidence for a cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from coimport.commands.matrix.setting import Setting, install_beside_peers
from coimport.hosts.base import Exit
from coimport.model.findings import Culprit, Finding, Gap, Observation, Severity
from coimport.model.plans import Cell
from coimport.model.scenarios import Phase
from coimport.model.subjects import SubjectWheel
from coimport.probe.test_command import run_test_command
from coimport.support import progress


@dataclass(frozen=True)
class OwnTests:
    exercised: bool = False
    findings: tuple[Finding, ...] = ()
    gaps: tuple[Gap, ...] = ()
    not_tried: tuple[str, ...] = ()


def run_own_tests(subjects: Sequence[SubjectWheel], peers: Sequence[str], cell: Cell, setting: Setting) -> OwnTests:
    project = setting.project
    config, command = project.config, project.config.test_command
    if not command:
        return OwnTests()
    progress.announce(f"{cell.id}: {command}")
    implied = ["pytest"] if re.search(r"(^|\s)pytest(\s|$)", command) else []
    environment = install_beside_peers(subjects, cell, project, *config.test_requires, *implied)
    beside, met_peers = run_test_command(command, project.root, environment, peers, config.test_timeout)
    if not (fault := _fault(beside)):
        if met_peers or not peers:
            return OwnTests(exercised=True)
        why = "it started no Python, or only one with -I, -E, -S or its own PYTHONPATH"
        return OwnTests(not_tried=(f"`test-command` passed without the peers, so it is no exercise: {why}.",))
    if beside.gap:
        hint = "Run it on Windows, or with a newer Wine."
        return OwnTests(gaps=(Gap(f"test-command: {beside.gap}", hint, beside.output),))
    alone = _fault(run_test_command(command, project.root, environment, (), config.test_timeout)[0]) if peers else fault
    when = "with or without the peers" if alone else f"only when {' and '.join(peers)} are imported first"
    finding = Finding(
        "test-command-failed",
        Severity.ERROR,
        f"the project's own tests fail, {when}",
        tuple(Culprit(each.distribution, each.wheel.name) for each in subjects),
        (*peers, *(module for each in subjects for module in each.modules)),
        Phase.EXERCISE,
        reproduce=setting.rerun(cell),
        maintainers="mend the tests, and list what they need in `test-requires`"
        if alone
        else "make the failing call an exercise, and the run will look for the cause",
        observations=(Observation(True, command, fault), Observation(bool(alone), "without the peers", alone)),
        output=beside.output,
    )
    return OwnTests(exercised=True, findings=(finding,))


def _fault(exit: Exit) -> str:
    if exit.code is None:
        return f"still running after {exit.seconds:.0f} s"
    if exit.code:
        return exit.crash or f"exit code {exit.code}"
    if exit.missing_exports:
        return f"{exit.missing_exports[0][0]} lacks {exit.missing_exports[0][1]}"
    return "a free that the heap refused" if exit.bad_frees else ""
