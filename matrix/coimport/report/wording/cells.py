"""Phrases for a cell, its peers and its controls."""

import re

from coimport.model.findings import Finding, Severity, Verdict
from coimport.model.plans import Peer
from coimport.model.results import ControlRecord, Evidence
from coimport.model.targets import Depth
from coimport.report.tones import VERDICT_TONES, Tone
from coimport.support.words import some


def cell_name(cell: Evidence) -> str:
    """Give a cell's id, with the real platform tag of its wheels where the id does not spell that."""
    other_tags = []
    for wheel in cell.wheels:
        tag = wheel.file.removesuffix(".whl").rpartition("-")[2]
        if wheel.file.endswith(".whl") and f"-{tag}-" not in f"{cell.cell}-":
            other_tags.append(tag.partition(".")[0])
    return f"{cell.cell} ({some(other_tags, 2)})" if other_tags else cell.cell


def cell_depth(cell: Evidence) -> str:
    return f"{cell.depth} + GPU" if cell.gpu else str(cell.depth)


def natural_order(text: str) -> list[str]:
    """Sorts 3.9 before 3.10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def cell_result(cell: Evidence) -> str:
    """Give a cell's verdict for where it stands alone. A cell that ran nothing must not read as a pass."""
    return "scanned" if _is_only_scanned(cell) else str(cell.verdict)


def cell_tone(cell: Evidence) -> Tone:
    return Tone.QUIET if _is_only_scanned(cell) else VERDICT_TONES[cell.verdict]


def _is_only_scanned(cell: Evidence) -> bool:
    return cell.verdict is Verdict.PASS and cell.depth is Depth.SCANNED


def peer_words(peer: Peer) -> str:
    if peer.absent is not None:
        return f"{peer.name} (not applicable)"
    return f"{peer.name} {peer_version(peer)}".strip()


def peer_version(peer: Peer) -> str:
    return peer.install[0].partition("==")[2].partition(";")[0].strip() if peer.install else ""


def control_name(control: ControlRecord) -> str:
    return control.name + (f" beside {control.beside}" if control.beside else "")


def control_outcome(control: ControlRecord) -> str:
    errors = [finding for finding in control.findings if finding.severity is Severity.ERROR]
    if control.as_stated:
        stated = [_rule_and_phase(error) for error in errors if error.rule == control.expected]
        return f"failed with {stated[0] if stated else control.expected}"
    if control.verdict is Verdict.FAIL:
        happened = f"failed with {some(map(_rule_and_phase, errors)) or 'another rule'}"
    elif control.verdict is Verdict.PASS:
        happened = "passed"
    else:
        happened = "did not run"
    return f"{happened}, but should fail with {control.expected}"


def _rule_and_phase(finding: Finding) -> str:
    return f"{finding.rule} in {finding.phase}" if finding.phase else finding.rule
