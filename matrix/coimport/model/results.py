"""What commands return and save."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from coimport.model.binaries import Inventory
from coimport.model.findings import Finding, Gap, Verdict, verdict_of
from coimport.model.ledger import LedgerEntry
from coimport.model.plans import Peer
from coimport.model.programs import Roster
from coimport.model.records import ScenarioRecord
from coimport.model.targets import Depth

SCHEMA = 1


@dataclass(frozen=True)
class Source:
    """A commit and whether the tree was dirty; outside git, only the digest of the files."""

    commit: str | None
    dirty: bool
    digest: str


@dataclass(frozen=True)
class WheelRecord:
    distribution: str
    file: str  # the name alone
    sha256: str
    exercised: bool = False


@dataclass(frozen=True)
class BinaryRecord:
    distribution: str
    file: str
    module: str | None = None
    pybind11_ids: tuple[str, ...] = ()


def binary_records(inventory: Inventory) -> tuple[BinaryRecord, ...]:
    records = []
    for binary in inventory.binaries:
        records.append(BinaryRecord(binary.distribution, binary.path, binary.module, binary.pybind11_ids))
    return tuple(records)


@dataclass(frozen=True)
class ControlRecord:
    name: str
    expected: str  # the rule
    verdict: Verdict
    as_stated: bool  # it failed, for the stated reason
    findings: tuple[Finding, ...] = ()
    beside: str | None = None


class Promise(StrEnum):
    KEPT = "kept"
    BROKEN = "broken"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class ContractRecord:
    contract: str
    peer: str
    part: str
    outcome: Promise
    detail: str = ""


@dataclass(frozen=True)
class System:
    """What a result was made on."""

    system: str
    libc: str
    python: str
    coimport: str
    date: str


@dataclass(frozen=True)
class TriedVersion:
    version: str
    verdict: Verdict


@dataclass(frozen=True)
class VersionChange:
    """A package that differs between the two files of `--since`."""

    name: str
    old: str | None  # None for one that came
    new: str | None  # None for one that went
    at_fault: bool


@dataclass(frozen=True)
class Remedy:
    """One that `--fix` tried."""

    file: str  # within the folder
    written: bool
    detail: str  # what it does, or why it was left out


@dataclass(frozen=True)
class Evidence:
    """One cell's results, bound to the plan, the source and the wheels."""

    schema: int
    cell: str
    plan_digest: str
    source: Source
    verdict: Verdict
    depth: Depth
    findings: tuple[Finding, ...]
    incomplete: tuple[Gap, ...]
    wheels: tuple[WheelRecord, ...]
    scenarios: tuple[ScenarioRecord, ...]
    controls: tuple[ControlRecord, ...]
    peers: tuple[Peer, ...] = ()
    contracts: tuple[ContractRecord, ...] = ()
    binaries: tuple[BinaryRecord, ...] = ()
    gpu: bool = False
    not_tried: tuple[str, ...] = ()
    artifacts: Mapping[str, str] = field(default_factory=dict)  # other release files: name -> SHA-256
    seconds: float = 0.0
    ledger: tuple[LedgerEntry, ...] = ()
    ran_on: System | None = None
    test_command: str = ""  # if it passed beside the peers
    no_isolate: bool = False  # whether the run had --no-isolate
    without_recorder: bool = False  # COIMPORT_NO_RECORDER was set, so there was no guard either
    roster: Roster | None = None  # without one nothing was promised, and the gate asks for a new run


@dataclass(frozen=True)
class NotRun:
    cell: str
    needs: str


@dataclass(frozen=True)
class Result:
    """The result of any command. Sections that a command has no use for stay empty."""

    schema: int = field(init=False, default=SCHEMA)
    command: str
    verdict: Verdict = field(init=False, default=Verdict.INCOMPLETE)
    findings: tuple[Finding, ...] = ()
    incomplete: tuple[Gap, ...] = ()
    depth: Depth = Depth.NONE
    gpu: bool = False
    partial: bool = False
    cells: tuple[Evidence, ...] = ()
    not_run: tuple[NotRun, ...] = ()
    modules: tuple[str, ...] = ()
    scenarios: tuple[ScenarioRecord, ...] = ()
    not_tried: tuple[str, ...] = ()  # sentences: orders left out, modules skipped, the rate a clean run could miss
    contracts: tuple[ContractRecord, ...] = ()
    wheels: tuple[WheelRecord, ...] = ()
    binaries: tuple[BinaryRecord, ...] = ()
    ledger: tuple[LedgerEntry, ...] = ()
    ran_on: System | None = None
    versions: tuple[TriedVersion, ...] = ()
    changes: tuple[VersionChange, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    notes: tuple[str, ...] = ()  # sentences that the report shows just before the verdict

    def __post_init__(self) -> None:
        object.__setattr__(self, "verdict", verdict_of(self.findings, self.incomplete))
