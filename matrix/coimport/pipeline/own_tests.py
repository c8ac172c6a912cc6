"""A project's `test-command`, as evidence for a cell."""

import re
from collections.abc import Sequence

from coimport.hosts.base import Exit
from coimport.model.findings import Culprit, Finding, Gap, Observation, Severity
from coimport.model.plans import Cell
from coimport.model.scenarios import Phase
from coimport.pipeline.build import Built
from coimport.pipeline.workbench import Setting, install_beside_peers
from coimport.probe.test_command import run_test_command
from coimport.support import progress


def run_own_tests(
    subjects: Sequence[Built], peers: Sequence[str], cell: Cell, setting: Setting
) -> tuple[list[Finding], list[Gap]]:
    project = setting.project
    config, command = project.config, project.config.test_command
    if not command:
        return [], []
    progress.announce(f"{cell.id}: {command}")
    implied = ["pytest"] if re.search(r"(^|\s)pytest(\s|$)", command) else []
    environment = install_beside_peers(subjects, cell, project, *config.test_requires, *implied)
    beside = run_test_command(command, project.root, environment, peers, config.test_timeout)
    if not (fault := _fault(beside)):
        return [], []
    if beside.gap:
        return [], [Gap(f"test-command: {beside.gap}", "Run it on Windows, or with a newer Wine.", beside.output)]
    alone = _fault(run_test_command(command, project.root, environment, (), config.test_timeout)) if peers else fault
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
    return [finding], []


def _fault(exit: Exit) -> str:
    if exit.code is None:
        return f"still running after {exit.seconds:.0f} s"
    if exit.code:
        return exit.crash or f"exit code {exit.code}"
    if exit.missing_exports:
        return f"{exit.missing_exports[0][0]} lacks {exit.missing_exports[0][1]}"
    return "a free that the heap refused" if exit.bad_frees else ""
