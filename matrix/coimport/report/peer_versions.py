"""A table of version against cell, for each peer that was tested at more than one."""

import re

from coimport.model.results import Result
from coimport.model.targets import Depth
from coimport.report import wording
from coimport.report.rows import Row, Table


def varied_cells(result: Result) -> dict[str, tuple[str, str, str]]:
    """For each cell whose id ends in a peer and its version: the cell that it varies, the peer and the version."""
    peers = sorted({peer.name for cell in result.cells for peer in cell.peers}, key=len, reverse=True)
    pattern = re.compile(rf"(.+?)-({'|'.join(map(re.escape, peers))})-(\d[\w.!+]*)")
    ids = [*(cell.cell for cell in result.cells), *(each.cell for each in result.not_run)]
    return {name: (found[1], found[2], found[3]) for name in ids if peers and (found := pattern.fullmatch(name))}


def peer_version_tables(result: Result) -> list[Table]:
    varied = varied_cells(result)
    verdicts = {each.cell: "not run" for each in result.not_run}
    verdicts |= {cell.cell: wording.cell_result(cell) for cell in result.cells}
    ran = {varied[c.cell][0] if c.cell in varied else c.cell for c in result.cells if c.depth is not Depth.SCANNED}
    places = {place: verdicts[name] for name, place in varied.items()}
    for cell in result.cells:
        for peer in cell.peers if cell.cell not in varied else ():
            places[cell.cell, peer.name, wording.peer_version(peer)] = verdicts[cell.cell]
    tables = []
    for name in dict.fromkeys(peer for _, peer, _ in varied.values()):
        own = [(cell, version) for cell, peer, version in places if peer == name and version]
        versions = sorted({version for _, version in own}, key=wording.natural_order)
        rows = (
            Row(None, (cell, *(places.get((cell, name, version), "-") for version in versions)))
            for cell in sorted({cell for cell, _ in own} & ran, key=wording.natural_order)
        )
        tables.append(Table(f"Versions of {name}", ("cell", *versions), tuple(rows), is_grid=True))
    return [table for table in tables if table.rows]
