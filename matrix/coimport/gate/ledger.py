"""Whether a cell's ledger accounts for every native binary of its wheels."""

from collections import Counter
from collections.abc import Iterator, Sequence

from coimport.model.config import Config
from coimport.model.findings import Gap
from coimport.model.ledger import LedgerEntry
from coimport.model.plans import Cell
from coimport.model.records import Excuse
from coimport.model.results import BinaryRecord, Evidence, WheelRecord
from coimport.support.words import some

_NOT_ON_THIS_MACHINE = (Excuse.FOR_ANOTHER_CPU, Excuse.NEEDS_TKINTER)
_RUN_AGAIN = "Run the cell again."


def ledger_objections(evidence: Evidence, cell: Cell, config: Config) -> Iterator[Gap]:
    own = [entry for entry in evidence.ledger if not entry.is_peer]
    if unlisted := _unlisted_files(evidence, own):
        yield Gap(f"the evidence does not say whether {some(unlisted)} was tested", _RUN_AGAIN)
    if not evidence.depth.has_run:
        return
    if not cell.leaves_out:  # or else it may lack the wheel that uses them
        yield from _wheels_never_used(evidence, config)
    modules = {(binary.distribution, binary.file): binary.module for binary in evidence.binaries}
    for entry in own:
        module = modules.get((entry.distribution, entry.file)) or entry.module
        if module and not entry.was_loaded and not _is_excused(entry, module, evidence, config):
            reason = f": {entry.reason}" if entry.reason else ""
            hint = f'Make it importable, or add "{module}" = "the reason" to [tool.coimport.excused].'
            yield Gap(f"no test loaded {module}{reason}", hint)


def _unlisted_files(evidence: Evidence, ledger: Sequence[LedgerEntry]) -> list[str]:
    """An entry answers for one file only, even if several outside site-packages have its name."""
    entries = Counter((entry.distribution, _wherever_installed(entry.file)) for entry in ledger)
    records: list[BinaryRecord | WheelRecord] = [*evidence.binaries, *evidence.wheels]
    unlisted = []
    for record in records:
        key = (record.distribution, _wherever_installed(record.file))
        entries[key] -= 1
        if entries[key] < 0:
            unlisted.append(record.file)
    return unlisted


def _wherever_installed(path: str) -> str:
    """A wheel and its installation name the way to a file outside site-packages differently."""
    return f"../{path.rpartition('/')[2]}" if path.startswith("../") else path


def was_imported(wheel: WheelRecord, evidence: Evidence) -> bool:
    return any(record.subject == wheel.distribution for record in evidence.scenarios)


def _wheels_never_used(evidence: Evidence, config: Config) -> Iterator[Gap]:
    """Object to a wheel with nothing to import, unless it holds the libraries or the data of another."""
    unimported = [wheel.distribution for wheel in evidence.wheels if not was_imported(wheel, evidence)]
    for name in unimported:
        is_loaded = any(entry.distribution == name and entry.was_loaded for entry in evidence.ledger)
        if len(unimported) == len(evidence.wheels) or not (is_loaded or name in config.excused):
            hint = f'If it holds only data for another wheel, add "{name}" = "the reason" to [tool.coimport.excused].'
            yield Gap(f"{name} has no module to import", hint)


def _is_excused(entry: LedgerEntry, module: str, evidence: Evidence, config: Config) -> bool:
    if entry.excused and config.excuse_for(module) is not None:
        return True
    return any(record.excuse in _NOT_ON_THIS_MACHINE and module in record.order for record in evidence.scenarios)
