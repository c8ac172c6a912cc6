"""A result as JUnit XML. Errors are failures, what could not be checked is an error, and neither is ever a pass."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from coimport.model.attempts import Status
from coimport.model.findings import Finding, Gap, Severity, Verdict
from coimport.model.results import Evidence, Promise, Result
from coimport.report import ledger, tables
from coimport.report.layout import plain
from coimport.report.terminal import finding_lines, gap_lines
from coimport.report.text import one_line
from coimport.report.tones import Tone
from coimport.report.wording.cells import control_name, control_outcome
from coimport.report.wording.findings import label_of, readable
from coimport.report.wording.scenarios import scenario_name, scenario_outcome
from coimport.report.wording.summary import extent, system_words

_WIDTH = 120
_TOTALS = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def render_junit(result: Result) -> str:
    own = _suite(f"coimport {result.command}", [*_judged(result), *_records(result), *_accounts(result)])
    _describe(own, result, result.notes)
    suites = [own]
    for cell in result.cells:
        suite = _suite(cell.cell, [*_records(cell), *_cell_records(cell)])
        _describe(suite, cell)
        suites.append(suite)
    for missing in result.not_run:
        suites.append(_suite(missing.cell, [_case("cell", "skipped", f"not run: {missing.needs}")]))

    root = Element("testsuites", name="coimport")
    for total in _TOTALS:
        root.set(total, str(sum(int(suite.attrib[total]) for suite in suites)))
    root.extend(suites)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="us-ascii").decode()}\n'


def _judged(result: Result) -> Iterator[Element]:
    yield from map(_finding, result.findings)
    yield from map(_gap, result.incomplete)
    if result.verdict is not Verdict.PASS:
        return
    if result.partial:
        yield _case("verdict", "skipped", f"partial: {', '.join(extent(result))}")
    else:
        yield _case("verdict")


def _finding(finding: Finding) -> Element:
    name = f"{label_of(finding)}[{finding.rule}]"
    if finding.culprits:
        name += f" {finding.culprits[0].file or finding.culprits[0].distribution}"
    outcome = "failure" if finding.severity is Severity.ERROR else "skipped"
    return _case(name, outcome, readable(finding).message, plain(finding_lines(finding, _WIDTH)))


def _gap(gap: Gap) -> Element:
    return _case(f"incomplete {gap.cell or ''}", "error", gap.message, plain(gap_lines(gap, _WIDTH)))


def _records(source: Result | Evidence) -> Iterator[Element]:
    """Make a case of each scenario and each part of a contract."""
    # Where the verdict is a pass, a fault was waived or was a peer's own, and must not turn a CI page red.
    failure = "failure" if source.verdict is Verdict.FAIL else "skipped"
    for record in source.scenarios:
        verb = "import" if record.order else "run"
        name = f"{verb} {scenario_name(record)} [{record.ending}]"
        if record.status is Status.PASS:
            yield _case(name)
        else:
            outcome = failure if record.status.is_fault and not record.excuse else "skipped"
            yield _case(name, outcome, f"{record.status}: {scenario_outcome(record)}")
    for part in source.contracts:
        name = f"contract {part.contract} of {part.peer}: {part.part}"
        outcome = {Promise.KEPT: "", Promise.BROKEN: failure, Promise.NOT_RUN: "skipped"}[part.outcome]
        yield _case(name, outcome, f"{part.outcome}: {part.detail}")


def _cell_records(cell: Evidence) -> Iterator[Element]:
    if cell.test_command:
        yield _case(f"test command: {cell.test_command}")
    for control in cell.controls:
        outcome = "" if control.as_stated else "error"
        yield _case(f"control {control_name(control)}", outcome, control_outcome(control))


def _describe(suite: Element, source: Result | Evidence, notes: Sequence[str] = ()) -> None:
    facts = {
        "ran on": system_words(source.ran_on) if source.ran_on else "",
        "native binaries": ledger.counts(ledger.binaries_in(source.ledger)),
        "wheels": ", ".join(wheel.file for wheel in source.wheels),
    }
    properties = Element("properties")
    for name, value in facts.items():
        if value:
            SubElement(properties, "property", name=name, value=one_line(value))
    if len(properties):
        suite.insert(0, properties)
    if notes:
        SubElement(suite, "system-out").text = "\n".join(f"note: {one_line(note)}" for note in notes)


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


def _case(name: str, outcome: str = "", message: str = "", text: str = "") -> Element:
    case = Element("testcase", name=one_line(name))
    if outcome:
        SubElement(case, outcome, message=one_line(message)).text = text
    return case


def _suite(name: str, cases: Sequence[Element]) -> Element:
    suite = Element("testsuite", name=one_line(name))
    seen: dict[str, int] = {}
    for case in cases:
        case.set("classname", one_line(name))
        title = case.attrib["name"]
        seen[title] = seen.get(title, 0) + 1
        if seen[title] > 1:  # readers merge cases that share a name
            case.set("name", f"{title} ({seen[title]})")
    suite.extend(cases)
    for total, path in _TOTALS.items():
        suite.set(total, str(len(suite.findall(path))))
    return suite
