"""Whether a cell's evidence holds every promised program, and accounts for every process that failed."""

from collections.abc import Iterator

from coimport.engine.promise import promised_programs
from coimport.gate.objections import Objection, inconsistent
from coimport.model.attempts import Status
from coimport.model.config import Config
from coimport.model.findings import Gap
from coimport.model.libraries import is_plain_library
from coimport.model.plans import Cell
from coimport.model.programs import Program, Roster, Terms
from coimport.model.records import Excuse, ScenarioRecord
from coimport.model.results import Evidence
from coimport.plan.cells import skips_tests
from coimport.support.words import count

_RUN_AGAIN = "Run the cell again."


def terms_of(cell: Cell, config: Config) -> Terms:
    has_tests = bool(config.test_command) and not skips_tests(cell, config)
    return Terms(config.repeat, config.endings, cell.target.can_fork, has_tests)


def promise_objections(evidence: Evidence, roster: Roster, cell: Cell, config: Config) -> Iterator[Objection]:
    """Hold a cell that ran, and that says it passed, to the promise."""
    if not any(record.runs > 0 and record.status is Status.PASS for record in evidence.scenarios):
        yield Gap("the evidence is empty: it holds no scenario that passed", _RUN_AGAIN)
        return
    for record in evidence.scenarios:
        if _failed(record) and not _is_accounted_for(record, evidence):
            order = ", ".join(record.order)
            yield inconsistent(f"The evidence says pass, but `import {order}` failed and no finding accounts for it.")
            break
    yield from _left_off_the_roster(evidence, roster, cell, config)
    kept = {record.program for record in evidence.scenarios if _keeps_its_program(record)}
    promised = promised_programs(roster, terms_of(cell, config))
    if lacking := [program for program in promised if program not in kept]:
        message = f"the evidence lacks {len(lacking)} of the {count(len(promised), 'promised program')}"
        yield Gap(f"{message}, such as {describe_program(lacking[0])}", _RUN_AGAIN)


def describe_program(program: Program) -> str:
    if program.load:
        return f"loading {program.load}"
    words = f"`import {', '.join(program.order)}`"
    if program.runs_tests:
        return f"the tests after {words}" if program.order else "the tests on their own"
    if program.apart:
        return f"{words} on its own"
    if len(program.only) > 1:
        return f"{words}, with only {' and '.join(program.only)} installed"
    if program.works_first:
        return f"{words}, with {program.works_first[0]} used first"
    if program.forks:
        return f"{words} and a fork"
    if not program.is_exercised:
        return f"{words}, without your exercises"
    if program.runs > 1:
        return f"{words}, {program.runs} times"
    return words


def _failed(record: ScenarioRecord) -> bool:
    return record.failures > 0 or record.let_off > 0 or record.status not in (Status.PASS, Status.NOT_APPLICABLE)


def _keeps_its_program(record: ScenarioRecord) -> bool:
    if record.program is None or record.runs < 1:
        return False
    if record.failures:  # nothing was left of it to repeat
        return record.excuse in (Excuse.WAIVED, Excuse.PEERS_OWN, Excuse.NEEDS_A_HOST)
    if record.status is Status.NOT_APPLICABLE:  # its library stays mapped, and would every time
        return bool(record.program.unload)
    return record.runs >= record.program.runs


def _is_accounted_for(record: ScenarioRecord, evidence: Evidence) -> bool:
    """In a passing cell, a process may fail only for a listed reason. Two of those need a finding."""
    if record.excuse is Excuse.WAIVED:
        waived = {finding.rule for finding in evidence.findings if finding.waived is not None}
        return record.rule in waived if record.rule else bool(waived)
    if record.excuse is Excuse.PEERS_OWN:
        return any(finding.waived is None and finding.order for finding in evidence.findings)
    return record.excuse is not None


def _left_off_the_roster(evidence: Evidence, roster: Roster, cell: Cell, config: Config) -> Iterator[Gap]:
    """Hold the roster to the ledger, the plan and the config, since the promised programs follow from it."""
    modules = set()
    for entry in roster.entries:
        modules.update([entry.module, *entry.loads])
    libraries = {library.file for library in roster.unloaded}
    for line in evidence.ledger:
        if line.is_peer or line.is_release_file:
            continue
        if line.module and line.was_loaded and line.module not in modules and not config.excuse_for(line.module):
            yield Gap(f"no promised program imports {line.module}", _RUN_AGAIN)
        if not line.module and not line.was_loaded and is_plain_library(line.file) and line.file not in libraries:
            yield Gap(f"no promised program loads {line.file}", _RUN_AGAIN)
    own = {wheel.distribution for wheel in evidence.wheels}
    for peer in cell.peers:
        names = {peer.name, *peer.distributions}
        is_there = any(found.distribution in names or found.modules == peer.modules for found in roster.partners)
        if not peer.absent and not is_there and names.isdisjoint(own):
            yield Gap(f"no scenario imported {peer.name} beside another module", _RUN_AGAIN)
    if config.unload and not roster.to_close:
        yield Gap("no promised program closes the libraries in `unload`", _RUN_AGAIN)
