"""Whether a cell's stored verdict follows from the rest of its evidence."""

from collections.abc import Iterator

from coimport.gate.objections import Objection, inconsistent
from coimport.model.findings import Gap, Verdict, verdict_of
from coimport.model.plans import Cell
from coimport.model.results import Evidence, Promise
from coimport.model.targets import Depth


def consistency_objections(evidence: Evidence, cell: Cell) -> Iterator[Objection]:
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
        yield Gap("the evidence is empty: nothing was built or run", "Run the cell again.")
