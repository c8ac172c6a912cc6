"""A table of version against cell, for each peer that was tested at more than one."""

import re
from typing import NamedTuple

from coimport.model.results import Result
from coimport.model.targets import Depth
from coimport.report.rows import Row, Table
from coimport.report.tones import Tone
from coimport.report.wording.cells import cell_result, cell_tone, natural_order, peer_version


class Variation(NamedTuple):
    cell: str  # the one that is repeated
    peer: str
    version: str


class _Square(NamedTuple):
    word: str
    tone: Tone | None


def varied_cells(result: Result) -> dict[str, Variation]:
    """Find the cells whose id ends in a peer and its version."""
    peers: set[str] = set()
    for cell in result.cells:
        peers.update(peer.name for peer in cell.peers)
    if not peers:
        return {}
    longest_first = "|".join(map(re.escape, sorted(peers, key=len, reverse=True)))
    pattern = re.compile(rf"(.+?)-({longest_first})-(\d[\w.!+]*)")
    varied = {}
    for name in [cell.cell for cell in result.cells] + [missing.cell for missing in result.not_run]:
        if match := pattern.fullmatch(name):
            varied[name] = Variation(*match.groups())
    return varied


def peer_version_tables(result: Result) -> list[Table]:
    varied = varied_cells(result)
    squares = _squares(result, varied)
    ran = set()
    for cell in result.cells:
        if cell.depth is not Depth.SCANNED:
            ran.add(varied[cell.cell].cell if cell.cell in varied else cell.cell)

    tables = []
    for peer in dict.fromkeys(variation.peer for variation in varied.values()):
        tested = [place for place in squares if place.peer == peer and place.version]
        versions = sorted({place.version for place in tested}, key=natural_order)
        rows = []
        for name in sorted({place.cell for place in tested} & ran, key=natural_order):
            line = [squares.get(Variation(name, peer, version), _Square("-", None)) for version in versions]
            words, tones = zip(*line, strict=True)
            rows.append(Row(None, (name, *words), tones))
        if rows:
            tables.append(Table(f"Versions of {peer}", ("cell", *versions), tuple(rows), is_grid=True))
    return tables


def _squares(result: Result, varied: dict[str, Variation]) -> dict[Variation, _Square]:
    squares = {}
    for missing in result.not_run:
        if missing.cell in varied:
            squares[varied[missing.cell]] = _Square("not run", Tone.QUIET)
    for cell in result.cells:
        square = _Square(cell_result(cell), cell_tone(cell))
        if cell.cell in varied:
            squares[varied[cell.cell]] = square
            continue
        for peer in cell.peers:
            squares[Variation(cell.cell, peer.name, peer_version(peer))] = square
    return squares
