"""Whether a cell's stored verdict follows from the rest of its evidence."""

import re
from collections.abc import Collection, Iterator

from coimport.gate.ledger import was_imported
from coimport.gate.objections import Objection, inconsistent
from coimport.model.findings import Finding, Gap, Verdict, verdict_of
from coimport.model.plans import Cell
from coimport.model.results import Evidence, Promise
from coimport.model.scenarios import ScenarioRecord, Status
from coimport.model.targets import Depth

_RUN_AGAIN = "Run the cell again."


def consistency_objections(evidence: Evidence, cell: Cell, excused: Collection[str] = ()) -> Iterator[Objection]:
    derived = verdict_of(evidence.findings, evidence.incomplete)
    if derived is not evidence.verdict:
        yield inconsistent(f"The evidence says {evidence.verdict}, but its own findings make it {derived}.")
    if derived is not Verdict.PASS:
        return
    if evidence.peers != cell.peers:
        yield inconsistent("The evidence lists other peers or versions than the plan has for its cell.")
    if any(record.outcome is Promise.BROKEN for record in evidence.contracts) and not evidence.findings:
        yield inconsistent("The evidence has a broken contract, and no finding for it.")
    if evidence.depth is Depth.NONE:
        yield Gap("the evidence is empty: nothing was built or run", _RUN_AGAIN)
    elif evidence.depth is not Depth.SCANNED:
        yield from _scenario_objections(evidence, cell, excused)


def _scenario_objections(evidence: Evidence, cell: Cell, excused: Collection[str]) -> Iterator[Objection]:
    if not any(record.runs > 0 and record.status is Status.PASS for record in evidence.scenarios):
        yield Gap("the evidence is empty: it holds no scenario that passed", _RUN_AGAIN)
        return
    for record in evidence.scenarios:
        failed = record.failures > 0 or record.status not in (Status.PASS, Status.NOT_APPLICABLE)
        if failed and not _accounted_for(record, evidence):
            order = ", ".join(record.order)
            yield inconsistent(f"The evidence says pass, but `import {order}` failed and no finding accounts for it.")
            break
    unimported = [wheel.distribution for wheel in evidence.wheels if not was_imported(wheel, evidence)]
    for name in unimported:
        if name not in excused or len(unimported) == len(evidence.wheels):
            yield Gap(f"no scenario imported {name}", _RUN_AGAIN)
    together = {module for record in evidence.scenarios if len(record.order) > 1 for module in record.order}
    for peer in cell.peers:
        if not peer.absent and peer.modules and not together.intersection(peer.modules):
            yield Gap(f"no scenario imported {peer.name} beside another module", _RUN_AGAIN)


def _accounted_for(record: ScenarioRecord, evidence: Evidence) -> bool:
    """In a passing cell, a scenario may fail by a waived finding or by a peer's own fault."""
    own = {binary.module for binary in evidence.binaries}
    for finding in (finding for finding in evidence.findings if finding.order):
        if finding.waived is not None and (evidence.predates_ledger or _is_about(finding, record, evidence)):
            return True
        is_among_peers = finding.waived is None and own.isdisjoint(finding.order or ())
        if is_among_peers and (own.isdisjoint(record.order) or set(finding.order or ()) <= set(record.order)):
            return True
    return False


def _is_about(finding: Finding, record: ScenarioRecord, evidence: Evidence) -> bool:
    """Whether the scenario imports all the packages of an order that the finding saw fail.

    Packages, not modules: a finding that many modules of one wheel show lists only a few of them.
    """
    if finding.rule == "test-command-failed":
        return False
    imported = {module for each in evidence.scenarios for module in each.order}
    seen = [imported.intersection(re.findall(r"[\w.]+", each.what)) for each in finding.observations if each.failed]
    packages = {module.partition(".")[0] for module in record.order}
    return any(
        order and all(module.partition(".")[0] in packages for module in order) for order in (finding.order, *seen)
    )
