"""Whether a cell's ledger accounts for every native binary of its wheels."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from coimport.model.config import Config
from coimport.model.findings import Gap
from coimport.model.ledger import LedgerEntry
from coimport.model.results import Evidence, WheelRecord
from coimport.model.targets import Depth
from coimport.support.words import some

_RUN_AGAIN = "Run the cell again."


def ledger_objections(evidence: Evidence, config: Config) -> Iterator[Gap]:
    if evidence.ledger is None or evidence.ran_on is None or evidence.no_isolate is None:
        yield Gap("the evidence does not say which files were tested, or how", _RUN_AGAIN)
        return
    own = [entry for entry in evidence.ledger if not entry.is_peer]
    listed = {(entry.distribution, entry.file) for entry in own}
    files = [(each.distribution, each.file) for each in evidence.binaries]
    files += [(each.distribution, each.file) for each in evidence.wheels]
    if unlisted := [file for distribution, file in files if (distribution, file) not in listed]:
        yield Gap(f"the evidence does not say whether {some(unlisted)} was tested", _RUN_AGAIN)
    if evidence.depth is Depth.SCANNED:
        return
    modules = {(each.distribution, each.file): each.module for each in evidence.binaries}
    for entry in own:
        module = modules.get((entry.distribution, entry.file)) or entry.module
        if module and not entry.was_loaded and not _is_excused(entry, module, config):
            reason = f": {entry.reason}" if entry.reason else ""
            hint = f'Make it importable, or add "{module}" = "the reason" to [tool.coimport.excused].'
            yield Gap(f"no test loaded {module}{reason}", hint)


def was_imported(wheel: WheelRecord, evidence: Evidence) -> bool:
    return any(record.subject == wheel.distribution for record in evidence.scenarios)


def _is_excused(entry: LedgerEntry, module: str, config: Config) -> bool:
    return entry.excused and any(fnmatchcase(module, pattern) for pattern in config.excused)
