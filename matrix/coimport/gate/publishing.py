"""Whether PyPI would take a file."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from coimport.errors import UnreadableError
from coimport.model.findings import Culprit, Finding, Severity
from coimport.plan.distributions import read_metadata

UNPUBLISHABLE = "unpublishable-wheel"
_PUBLIC_PLATFORM = re.compile(
    r"any|win32|win_(amd64|arm64|ia64)|linux_armv[67]l|(manylinux(1|2010|2014)|(many|musl)linux_\d+_\d+)_\w+"
    r"|macosx_(10_\d+|(1[1-9]|[2-9]\d)_0)_\w+|(ios|android|pyodide|pyemscripten)_\w+"
)
_PRIVATE = "it has a `Private ::` classifier"


def unpublishable(wheel: Path) -> Finding | None:
    """Return a warning if PyPI would refuse this wheel or sdist."""
    reasons = dict(_refusals(wheel))
    if not reasons:
        return None
    return Finding(
        UNPUBLISHABLE,
        Severity.WARNING,
        f"PyPI would refuse {wheel.name}: {', and '.join(reasons)}.",
        (Culprit(wheel.name.partition("-")[0].replace("_", "-").lower(), wheel.name),),
        maintainers="; ".join(reasons.values()),
        reproduce="coimport gate coimport-out --publishable",
    )


def is_private(file: Path) -> bool:
    return _PRIVATE in dict(_refusals(file))


def _refusals(file: Path) -> Iterator[tuple[str, str]]:
    """List each reason, with its cure."""
    try:
        if file.suffix == ".whl":
            _, version, _, tags = parse_wheel_filename(file.name)
        else:
            version, tags = parse_sdist_filename(file.name)[1], frozenset()
        classifiers = read_metadata(file).get_all("Classifier", [])
    except (ValueError, UnreadableError):
        yield "it is not a readable wheel or sdist", "build it again"
        return
    for platform in sorted({tag.platform for tag in tags if not _PUBLIC_PLATFORM.fullmatch(tag.platform)}):
        yield (
            f"its platform tag is {platform}",
            "repair it with auditwheel, or build it with `--builder cibuildwheel`",
        )
    if version.local:
        yield f"its version has the local part +{version.local}", "build from a clean, tagged commit"
    if any(str(classifier).startswith("Private ::") for classifier in classifiers):
        yield _PRIVATE, "remove the classifier if it is meant to be public"
