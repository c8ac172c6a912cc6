"""Keeps a cell's failures from one run to the next, so that running it again hides no rare crash."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coimport.errors import UnreadableError
from coimport.gate.waivers import apply_waivers, without_waiver
from coimport.model.config import Project
from coimport.model.findings import Finding, Gap, Observation, Severity, ranked, verdict_of
from coimport.model.plans import Cell, Plan
from coimport.model.records import Excuse, ScenarioRecord
from coimport.model.results import Evidence
from coimport.plan.files import read_saved
from coimport.plan.outputs import EARLIER_RUNS
from coimport.plan.source import named_files_digest
from coimport.plan.staleness import config_digest
from coimport.support.files import digest_of, write_json

_WHY_IT_STAYS = (
    "An earlier run saw this. It stands until the wheels, the config or the peers change, or it is waived. "
    f"If the machine was at fault, remove {EARLIER_RUNS}/ from the run's folder."
)


class EarlierRuns:
    """From a cell's first failure on, each of its runs is saved as it ended, under a name that says what was tested."""

    def __init__(self, out: Path, plan: Plan, project: Project) -> None:
        self._folder = out / EARLIER_RUNS
        self._project = project
        self._hashes = {file.name: file.sha256 for file in plan.files}

    def add(self, cell: Cell, evidence: Evidence) -> Evidence:
        """Save this run, and return it with the failures of the earlier ones."""
        stem = f"{cell.id}.{self._what_is_tested(cell, evidence)}"
        paths = sorted(self._folder.glob(f"{stem}.*.json"))
        earlier, gaps = [], []
        for path in paths:
            try:
                earlier.append(read_saved(Evidence, path))
            except UnreadableError as error:
                gaps.append(Gap(f"{path} {error.message}", "It held an earlier run of this cell. Remove it to go on."))
        earlier = [run for run in earlier if cell.wheels or _is_the_same_build(run, evidence)]
        if earlier or _failures(evidence):
            write_json(self._unused_path(stem), evidence)
        if not earlier and not gaps:
            return evidence

        runs = [*earlier, evidence]
        findings = ranked(apply_waivers(_findings_over(runs), self._project.config.waivers))
        incomplete = (*evidence.incomplete, *gaps)
        verdict = verdict_of(findings, incomplete)
        scenarios = _with_waivers(_scenarios_over(runs), findings)
        return replace(evidence, verdict=verdict, findings=findings, incomplete=incomplete, scenarios=scenarios)

    def _what_is_tested(self, cell: Cell, evidence: Evidence) -> str:
        config = self._project.config
        wheels = [self._hashes[name] for name in cell.wheels] or config.builder
        tests = evidence.source if config.test_command else None  # the tests may be any of the project's files
        return digest_of(wheels, cell.peers, config_digest(config), named_files_digest(self._project), tests)[:12]

    def _unused_path(self, stem: str) -> Path:
        number = 1
        while (path := self._folder / f"{stem}.{number:03}.json").exists():
            number += 1
        return path


def _is_the_same_build(earlier: Evidence, evidence: Evidence) -> bool:
    """Count a rebuild of the same source too: its bytes differ, if only by a time stamp."""
    hashes = {wheel.sha256 for wheel in evidence.wheels}
    return earlier.source == evidence.source or {wheel.sha256 for wheel in earlier.wheels} == hashes


def _failures(run: Evidence) -> list[Finding]:
    findings = map(without_waiver, run.findings)
    return [finding for finding in findings if finding.severity is Severity.ERROR]


def _cause(finding: Finding) -> object:
    return finding.rule, finding.culprits, finding.order, finding.phase


def _findings_over(runs: Sequence[Evidence]) -> list[Finding]:
    """List the last run's findings, and the failures that only earlier ones saw. Each failure gets its rate."""
    last = runs[-1]
    failures = _failures(last)
    for run in reversed(runs[:-1]):
        known = [_cause(finding) for finding in failures]
        for finding in _failures(run):
            if _cause(finding) not in known:
                failures.append(replace(finding, mechanism=f"{finding.mechanism} {_WHY_IT_STAYS}".strip()))
    rated = [replace(finding, observations=(*finding.observations, _rate(finding, runs))) for finding in failures]
    return rated + [finding for finding in last.findings if without_waiver(finding).severity is not Severity.ERROR]


def _rate(finding: Finding, runs: Sequence[Evidence]) -> Observation:
    seen = [run for run in runs if _cause(finding) in map(_cause, _failures(run))]
    records = [record for record in _scenarios_over(runs) if record.failures and record.order == finding.order]
    rate = ""
    if records:
        rate = f"{sum(record.failures for record in records)} of {sum(record.runs for record in records)} runs in all"
    return Observation(True, "this cell", f"in {len(seen)} of the {len(runs)} times that it was run", rate)


def _scenarios_over(runs: Sequence[Evidence]) -> tuple[ScenarioRecord, ...]:
    """List the last run's scenarios. One that has ever shown a failure is counted over all the runs."""
    failed: dict[object, ScenarioRecord] = {}
    for run in runs[:-1]:
        orders = [finding.order for finding in _failures(run)]
        for record in run.scenarios:
            if record.failures and record.order in orders:
                failed.setdefault(_scenario(record), replace(record, runs=0, failures=0))
    for run in runs:
        for record in run.scenarios:
            if total := failed.get(_scenario(record)):
                total = replace(total, runs=total.runs + record.runs, failures=total.failures + record.failures)
                failed[_scenario(record)] = total
    others = [record for record in runs[-1].scenarios if _scenario(record) not in failed]
    return (*others, *failed.values())


def _with_waivers(records: Sequence[ScenarioRecord], findings: Sequence[Finding]) -> tuple[ScenarioRecord, ...]:
    """Excuse the failures of an earlier run that have been waived since."""
    waived = {finding.order for finding in findings if finding.waived is not None}
    marked = []
    for record in records:
        if record.failures and record.excuse is None and record.order in waived:
            record = replace(record, excuse=Excuse.WAIVED)
        marked.append(record)
    return tuple(marked)


def _scenario(record: ScenarioRecord) -> object:
    return record.order, record.ending, record.exercised, record.unload, record.program
