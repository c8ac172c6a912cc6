"""Findings, gaps, and the verdict that follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from coimport.errors import CoimportError
from coimport.model.attempts import Moment, Phase, Stack

MAX_CULPRITS = 3


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCOMPLETE = "incomplete"

    @property
    def exit_code(self) -> int:
        return {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCOMPLETE: 3}[self]


@dataclass(frozen=True)
class Culprit:
    distribution: str
    file: str
    version: str = ""


@dataclass(frozen=True)
class Observation:
    """A row of evidence: `what` ("import a, b") failed or passed, with `detail` and `rate` ("3 of 3 runs")."""

    failed: bool
    what: str
    detail: str = ""
    rate: str = ""


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    culprits: tuple[Culprit, ...] = ()
    order: tuple[str, ...] | None = None
    phase: Phase | None = None
    fix: str = field(init=False, default="")
    reproduce: str = ""
    today: str = ""
    maintainers: str = ""
    mechanism: str = ""
    observations: tuple[Observation, ...] = ()
    timeline: tuple[Moment, ...] = ()
    stacks: tuple[Stack, ...] = ()
    output: str = ""
    cells: tuple[str, ...] = ()
    waived: str | None = None  # the waiver's reason; a waived error is kept as a warning
    python_stack: str = ""  # where Python was, as a traceback shows it
    suspects: tuple[str, ...] = ()  # sentences: hazards that are present, and not proved to be the cause
    fails_alone: bool = False  # one package is enough, so it is no clash
    files: tuple[str, ...] = ()  # where it stands for several that each have the fault

    def __post_init__(self) -> None:
        parts = (("Today", self.today), ("Maintainers", self.maintainers))
        object.__setattr__(self, "fix", "\n".join(f"{who}: {text}" for who, text in parts if text))
        object.__setattr__(self, "culprits", tuple(dict.fromkeys(self.culprits))[:MAX_CULPRITS])


@dataclass(frozen=True)
class Gap:
    """Something that could not be built, installed, read or run. It rules out a pass."""

    message: str
    hint: str = ""
    output: str = ""
    cell: str | None = None

    @classmethod
    def of(cls, error: CoimportError) -> "Gap":
        return cls(error.message, error.hint, error.output)


def verdict_of(findings: Iterable[Finding], gaps: Iterable[Gap]) -> Verdict:
    if any(finding.severity is Severity.ERROR for finding in findings):
        return Verdict.FAIL
    return Verdict.INCOMPLETE if any(True for _ in gaps) else Verdict.PASS


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Errors first, and otherwise in the order given."""
    return tuple(sorted(findings, key=lambda finding: finding.severity is not Severity.ERROR))
