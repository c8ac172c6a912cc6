"""A result as JUnit XML. Errors are failures, what could not be checked is an error, and neither is ever a pass."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from coimport.model.findings import Finding, Gap, Severity, Verdict
from coimport.model.results import Evidence, Promise, Result
from coimport.model.scenarios import Status
from coimport.report import ledger, tables, wording
from coimport.report.layout import plain
from coimport.report.terminal import finding_lines, gap_lines
from coimport.report.text import one_line
from coimport.report.wording import Tone

_WIDTH = 120
_TOTALS = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def render_junit(result: Result) -> str:
    own = _suite(f"coimport {result.command}", [*_judged(result), *_records(result), *_accounts(result)])
    suites = [_described(own, result, result.notes)]
    suites += [_described(_suite(cell.cell, list(_records(cell))), cell, ()) for cell in result.cells]
    suites += [_suite(each.cell, [_case("cell", "skipped", f"not run: {each.needs}")]) for each in result.not_run]
    totals = {name: str(sum(int(suite.attrib[name]) for suite in suites)) for name in _TOTALS}
    root = Element("testsuites", {"name": "coimport", **totals})
    root.extend(suites)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="us-ascii").decode()}\n'


def _judged(result: Result) -> Iterator[Element]:
    yield from map(_finding, result.findings)
    yield from map(_gap, result.incomplete)
    if not result.incomplete and all(finding.severity is Severity.WARNING for finding in result.findings):
        summary = ", ".join(wording.extent(result))
        yield _case("verdict", "skipped", f"partial: {summary}") if result.partial else _case("verdict")


def _finding(finding: Finding) -> Element:
    culprit = f" {finding.culprits[0].file or finding.culprits[0].distribution}" if finding.culprits else ""
    name, text = f"{wording.label_of(finding)}[{finding.rule}]{culprit}", plain(finding_lines(finding, _WIDTH))
    return _case(
        name, "failure" if finding.severity is Severity.ERROR else "skipped", wording.readable(finding).message, text
    )


def _gap(gap: Gap) -> Element:
    return _case(f"incomplete {gap.cell or ''}", "error", gap.message, plain(gap_lines(gap, _WIDTH)))


def _records(source: Result | Evidence) -> Iterator[Element]:
    """Where the verdict is a pass, a fault was waived or was a peer's own, and must not turn a CI page red."""
    failure = "failure" if source.verdict is Verdict.FAIL else "skipped"
    for record in source.scenarios:
        name = f"import {wording.scenario_name(record)} [{record.ending}]"
        outcome = "" if record.status is Status.PASS else failure if record.status.is_fault else "skipped"
        yield _case(name, outcome, f"{record.status}: {wording.scenario_outcome(record)}")
    for part in source.contracts:
        name = f"contract {part.contract} of {part.peer}: {part.part}"
        outcome = {Promise.KEPT: "", Promise.BROKEN: failure, Promise.NOT_RUN: "skipped"}[part.outcome]
        yield _case(name, outcome, f"{part.outcome}: {part.detail}")
    if isinstance(source, Evidence) and source.test_command:
        yield _case(f"test command: {source.test_command}")
    for control in source.controls if isinstance(source, Evidence) else ():
        name = f"control {wording.control_name(control)}"
        yield _case(name) if control.as_stated else _case(name, "error", wording.control_outcome(control))


def _accounts(result: Result) -> Iterator[Element]:
    """Only the findings and the gaps turn a page red. What else did not pass is skipped, with the reason."""
    for table in (
        ledger.release_files_table(result),
        ledger.unloaded_modules_table(result),
        *tables.conclusions(result),
    ):
        for row in table.rows:
            state, name, *reason = row.columns
            outcome = "" if row.tone is Tone.GOOD else "skipped"
            yield _case(f"{table.title}: {name}", outcome, ": ".join(filter(None, (state, *reason))))


def _described(suite: Element, source: Result | Evidence, notes: Sequence[str]) -> Element:
    facts = {
        "ran on": wording.system_words(source.ran_on) if source.ran_on else "",
        "native binaries": ledger.counts(each for each in source.ledger or () if not each.is_release_file),
        "wheels": ", ".join(wheel.file for wheel in source.wheels),
    }
    if known := {name: value for name, value in facts.items() if value}:
        suite.insert(0, properties := Element("properties"))
        properties.extend(Element("property", name=name, value=one_line(value)) for name, value in known.items())
    if notes:
        SubElement(suite, "system-out").text = "\n".join(f"note: {one_line(note)}" for note in notes)
    return suite


def _case(name: str, outcome: str = "", message: str = "", text: str = "") -> Element:
    case = Element("testcase", name=one_line(name))
    if outcome:
        SubElement(case, outcome, message=one_line(message)).text = text
    return case


def _suite(name: str, cases: Sequence[Element]) -> Element:
    suite = Element("testsuite", name=one_line(name))
    seen: dict[str, int] = {}
    for case in cases:  # readers merge cases that share a name
        title = case.attrib["name"]
        seen[title] = seen.get(title, 0) + 1
        case.attrib.update(classname=one_line(name), name=title if seen[title] == 1 else f"{title} ({seen[title]})")
    suite.extend(cases)
    suite.attrib.update({total: str(len(suite.findall(path))) for total, path in _TOTALS.items()})
    return suite
