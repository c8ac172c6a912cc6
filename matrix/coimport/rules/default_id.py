"""A wheel that was built elsewhere, and has the pybind11 internals id that any other may have."""

from collections.abc import Iterator

from coimport.isolation.default_id import is_default_id
from coimport.model.config import Isolation, Scope
from coimport.model.findings import Finding, Severity
from coimport.model.subjects import SubjectWheel
from coimport.rules.evidence.rule import Rule
from coimport.support.shell import shell_line
from coimport.support.words import some


def default_ids(subject: SubjectWheel, isolation: Isolation) -> Iterator[Finding]:
    """Warn of the default id in a wheel built elsewhere. The config's `keep` and `scope` say where that id is meant."""
    binaries = [
        binary
        for binary in subject.inventory.binaries
        if any(map(is_default_id, binary.pybind11_ids)) and binary.module not in isolation.keep
    ]
    if binaries and isolation.scope is not Scope.NONE:
        names = some(binary.module or binary.name for binary in binaries)
        command = shell_line(["coimport", "isolate", str(subject.wheel), "--out", "isolated"])
        yield Finding(
            "default-id",
            Severity.WARNING,
            f"{subject.distribution} uses pybind11's default id in {names}",
            tuple(binary.culprit for binary in binaries),
            mechanism=RULE.mechanism,
            today=f"isolate the built wheel, and test that copy (not tried): {command}",
            maintainers="run `coimport isolate` in the project, and add the lines that it prints to the build",
        )


RULE = Rule(
    "default-id",
    summary="A wheel that was built elsewhere has pybind11's default id",
    mechanism="Modules with the same id share their bound types and exception translators, so any other wheel built "
    "with a similar pybind11 can clash with this one.",
    example="A wheel from a plain cibuildwheel job, tested with `coimport run --wheels`.",
    today="Run `coimport isolate WHEEL --out DIR` before testing. This is a warning, unless the policy sets "
    "`require-isolation`.",
    maintainers="Add the lines that `coimport isolate` prints to the build. List a module that needs the default id "
    "under `isolation.keep`.",
)
