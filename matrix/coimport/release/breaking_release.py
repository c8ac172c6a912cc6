"""Finds which release of a peer broke a published wheel, by running its failed cell beside other releases."""

from collections.abc import Callable, Sequence

from packaging.requirements import Requirement
from packaging.version import Version

from coimport.config.peers import exact_version, is_wheel_path, peer_name
from coimport.errors import CoimportError
from coimport.model.config import Project
from coimport.model.findings import Severity, Verdict
from coimport.model.plans import Cell, Peer, Plan
from coimport.model.results import Evidence
from coimport.plan.peer_ranges import subject_dependencies
from coimport.plan.peer_versions import VersionChooser
from coimport.plan.wanted import ranges_on, wanted_cells, without
from coimport.support.progress import announce
from coimport.versions.ranges import Searched, search_releases


def explain_failure(
    results: Sequence[Evidence], plan: Plan, project: Project, run: Callable[[Cell], Evidence]
) -> list[str]:
    """Say which peer's release broke the first cell that failed beside one, and which range works."""
    cells = {cell.id: cell for cell in plan.cells}
    for evidence in results:
        if suspects := _peers_in_failures(evidence):
            try:
                return _search(cells[evidence.cell], suspects, plan, project, run)
            except CoimportError as error:  # the failure itself must still be reported
                return [f"Other releases of the peers could not be tried: {error.message}."]
    return []


def _search(
    failed: Cell, suspects: Sequence[Peer], plan: Plan, project: Project, run: Callable[[Cell], Evidence]
) -> list[str]:
    announce("running the failed cell again")
    if run(failed).verdict is not Verdict.FAIL:
        return [f"{failed.id} did not fail again, so a pass beside another release would prove nothing."]
    wanted = next(cell for cell in wanted_cells(project, plan.files) if cell.id == (failed.variant_of or failed.id))
    wanted = without(wanted, failed.leaves_out)
    chooser = VersionChooser(project, subject_dependencies(project, plan.files, wanted))
    ranges = {peer_name(entry): entry for entry in ranges_on(wanted.target, project.config.peers)}
    notes = []
    for peer in suspects:
        entry = ranges.get(peer.name, peer.name)  # a pin is no range to search in
        found = _search_range(entry, peer, wanted, failed, chooser, run)
        notes += [f"In {wanted.id}: {note}" for note in found.edge_notes(peer.name)]
        if specifier := found.specifier(str(Requirement(entry).specifier)):
            return [*notes, f"Use `{peer.name}{specifier}`."]
    return notes


def _search_range(
    entry: str, peer: Peer, wanted: Cell, failed: Cell, chooser: VersionChooser, run: Callable[[Cell], Evidence]
) -> Searched:
    failing = Version(peer.install[0].partition("==")[2])
    present = {other.name for other in failed.peers if not other.absent}

    def judge(version: Version) -> Verdict:
        if version == failing:
            return Verdict.FAIL
        announce(f"trying {peer.name} {version}")
        cell = chooser.beside(wanted, entry, version, present)
        return run(cell).verdict if cell else Verdict.INCOMPLETE

    return search_releases(sorted({*chooser.releases(entry, wanted.target), failing}), judge)


def _peers_in_failures(evidence: Evidence) -> list[Peer]:
    """List the peers from the index that took part in a failure. A wheel that fails alone has none."""
    distributions: set[str] = set()
    packages: set[str] = set()
    for finding in evidence.findings:
        if finding.severity is Severity.ERROR and finding.order:
            distributions.update(culprit.distribution for culprit in finding.culprits)
            packages.update(map(_package, finding.order))
    for entry in evidence.ledger:
        if entry.module and _package(entry.module) in packages:
            distributions.add(entry.distribution)
    peers = []
    for peer in evidence.peers:
        if peer.absent or is_wheel_path(peer.install[0]) or not exact_version(peer.install[0]):
            continue
        own_packages = map(_package, peer.modules or [peer.name.replace("-", "_")])
        if distributions.intersection(peer.distributions) or packages.intersection(own_packages):
            peers.append(peer)
    return peers


def _package(module: str) -> str:
    return module.partition(".")[0]
