"""A project's `test-command`, as evidence for a cell."""

import contextlib
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from coimport.commands.matrix.installed import InstalledCell, install_cell
from coimport.engine.accounts import gap_of, has_statements
from coimport.engine.comparison import Baselines, is_alike
from coimport.engine.diagnosis import observed
from coimport.engine.orders import shrink
from coimport.engine.programs import diagnose_command
from coimport.engine.request import Request
from coimport.engine.runs import Outcome, Runs
from coimport.model.findings import Culprit, Finding, Gap
from coimport.model.scenarios import Attempt, Command, Phase, Scenario, Status
from coimport.probe.test_command import with_project
from coimport.rules.evidence.hooks import entrances
from coimport.support import progress
from coimport.support.words import count

_RULE = "test-command-failed"


@dataclass(frozen=True)
class OwnTests:
    exercised: frozenset[str] = frozenset()
    attempts: tuple[Attempt, ...] = ()  # those that exercised a subject
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    gaps: tuple[Gap, ...] = ()
    not_tried: tuple[str, ...] = ()


def run_own_tests(installed: InstalledCell, peers: Sequence[str], dying: Collection[str], request: Request) -> OwnTests:
    """`dying` holds the peers that fail at shutdown by themselves."""
    project, cell = installed.setting.project, installed.cell
    if not (line := project.config.test_command):
        return OwnTests()
    progress.announce(f"{cell.id}: {line}")
    implied = ["pytest"] if re.search(r"(^|\s)pytest(\s|$)", line) else []
    installed = install_cell(installed.subjects, cell, installed.setting, *project.config.test_requires, *implied)
    request, prober = replace(request, inventory=installed.inventory), installed.prober
    prober.timeout = project.config.test_timeout
    tops = {name for each in installed.subjects for name in entrances(each.distribution, installed.inventory)}
    command = Command(
        with_project(line, cell.target.platform),
        (("COIMPORT_PROJECT", prober.host.path(project.root).replace("\\", "/")),),
        installed=tuple(sorted(tops)),
        is_test_suite=True,
    )
    runs, alone = Runs(prober), Scenario((), command=command)
    (beside,) = runs.run([replace(alone, order=tuple(peers))])
    if gap := gap_of(beside.attempt, "test-command"):
        return OwnTests(gaps=(gap,))
    not_tried: tuple[str, ...] = ()
    attempt = beside.attempt
    if dying and attempt.phase in (Phase.FINALIZE, Phase.UNLOAD) and not (attempt.tests and attempt.tests.failed):
        (beside,) = runs.run([replace(alone, order=tuple(each for each in peers if each not in dying))])
        not_tried = (f"`test-command` was judged without {', '.join(dying)}, which fails at shutdown by itself.",)
    if beside.attempt.incidents:  # a suite may crash a child on purpose
        usual = runs.run([alone])[0].attempts
        runs = runs.against(Baselines(usual, installed.inventory))
        beside = runs.outcome(beside.scenario)
    if beside.passed:
        tests = _passed(beside.attempt, line, installed, tops)
        return replace(tests, not_tried=(*not_tried, *tests.not_tried))
    findings, attempts = [], [beside.attempt]
    while not beside.passed:
        finding, blamed = _diagnosed(beside, runs, request, line, installed)
        findings.append(finding)
        if finding.waived is None or not blamed:
            break
        # A waived clash with one peer must not hide a clash with another.
        rest = tuple(each for each in beside.scenario.order if each != blamed[-1])
        (beside,) = runs.run([replace(alone, order=rest)])
        attempts.append(beside.attempt)
        if gap := gap_of(beside.attempt, "test-command"):
            return OwnTests(findings=tuple(findings), gaps=(gap,))
    own = frozenset(each.distribution for each in installed.subjects)
    return OwnTests(own, tuple(attempts), findings=tuple(findings), not_tried=not_tried)


def _passed(attempt: Attempt, line: str, installed: InstalledCell, tops: set[str]) -> OwnTests:
    """It is an exercise only for the wheels that it really loaded, and only if a test ran."""
    files = {path for each in installed.inventory.distributions for path in each.files}
    strays = {name: path for name, path in attempt.origins.items() if name in tops and path not in files}
    if strays:
        name, path = next(iter(strays.items()))
        hint = "Make the tests import the installed package, and not the sources."
        return OwnTests(gaps=(Gap(f"`test-command` imported {name} from {path}, and not from the wheel", hint),))
    own = {each.distribution for each in installed.subjects}
    used = {each.distribution for each in installed.inventory.binaries if each.path in attempt.loaded}
    native = {each.distribution for each in installed.inventory.binaries}
    origins = set(attempt.origins.values())
    used |= {e.name for e in installed.inventory.distributions if e.name not in native and origins & e.files.keys()}
    if not attempt.steps:
        why = "it started no Python, or only one with -I, -E, -S or its own PYTHONPATH"
        return OwnTests(
            not_tried=(f"`test-command` passed without the peers, so it does not count as an exercise: {why}.",)
        )
    if attempt.tests and not attempt.tests.passed:
        return OwnTests(
            not_tried=("`test-command` ran no test, or skipped them all, so it does not count as an exercise.",)
        )
    if not attempt.tests and (attempt.incidents or _only_defines(attempt, line, installed)):
        why = "a part of it failed" if attempt.incidents else "it only imports and defines things"
        return OwnTests(not_tried=(f"`test-command` ran no test and {why}, so it does not count as an exercise.",))
    unused = tuple(
        f"`test-command` loaded no native code of {name}, so it does not count as its exercise."
        for name in sorted(own - used)
    )
    summary = f"{line} ({count(attempt.tests.passed, 'test')} passed)" if attempt.tests else line
    return OwnTests(frozenset(own & used), (attempt,), summary if own & used else "", not_tried=unused)


def _only_defines(attempt: Attempt, line: str, installed: InstalledCell) -> bool:
    script = attempt.notes.get("script", "")
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        if script != "-c":
            return not has_statements(Path(installed.prober.host.local(script)).read_bytes())
        sources = [source for flag, source in pairwise(shlex.split(line)) if flag == "-c"]
        return bool(sources) and not any(map(has_statements, sources))
    return False


def _diagnosed(
    beside: Outcome, runs: Runs, request: Request, line: str, installed: InstalledCell
) -> tuple[Finding, tuple[str, ...]]:
    """The finding, and the peers without which the tests pass."""

    def fails(order: tuple[str, ...]) -> bool:
        return is_alike(runs.run([replace(beside.scenario, order=order)])[0].attempt, beside.attempt)

    (alone,) = runs.run([replace(beside.scenario, order=())])
    peers = shrink(beside.scenario.order, fails) if alone.passed else beside.scenario.order
    failing = runs.outcome(replace(beside.scenario, order=peers))
    diagnosis = diagnose_command(failing, runs, request)
    finding = diagnosis.finding
    rows = (observed(line, failing), observed("without the peers", alone), *finding.observations[1:])
    subjects = tuple(Culprit(each.distribution, each.wheel.name) for each in installed.subjects)
    when = f"only when {' and '.join(peers)} {'are' if len(peers) > 1 else 'is'} imported first"
    is_native = failing.attempt.status in (Status.CRASH, Status.HANG)
    plain = replace(
        finding,
        rule=_RULE,
        message=f"the project's own tests fail, {when if alone.passed else 'with or without the peers'}",
        culprits=(*(finding.culprits if is_native else ())[:2], *subjects),
        order=(*peers, *(module for each in installed.subjects for module in each.modules)),
        phase=Phase.EXERCISE,
        observations=rows,
        today="",
        maintainers="fix the clash, or waive it"
        if alone.passed
        else "fix the tests, and list what they need in `test-requires`",
    )
    if (waived := request.waive(plain)).waived is not None or not diagnosis.proof.cause:
        return waived, peers * alone.passed
    return request.waive(replace(finding, observations=rows)), peers * alone.passed
