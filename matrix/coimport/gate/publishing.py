"""Whether PyPI would take a file."""

import email
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from coimport.model.findings import Culprit, Finding, Severity

_PUBLIC_PLATFORM = re.compile(
    r"any|win32|win_(amd64|arm64|ia64)|linux_armv[67]l|(manylinux(1|2010|2014)|(many|musl)linux_\d+_\d+)_\w+"
    r"|macosx_(10_\d+|(1[1-9]|[2-9]\d)_0)_\w+|(ios|android|pyodide|pyemscripten)_\w+"
)
_LARGEST_METADATA = 4 * 2**20
_PRIVATE = "it has a `Private ::` classifier"


def unpublishable(wheel: Path) -> Finding | None:
    """A warning if PyPI would refuse this wheel or sdist."""
    reasons = dict(_refusals(wheel))
    if not reasons:
        return None
    return Finding(
        "unpublishable-wheel",
        Severity.WARNING,
        f"PyPI would refuse {wheel.name}: {', and '.join(reasons)}.",
        (Culprit(wheel.name.partition("-")[0].replace("_", "-").lower(), wheel.name),),
        maintainers="; ".join(reasons.values()),
        reproduce="coimport gate coimport-out --publishable",
    )


def is_private(file: Path) -> bool:
    return _PRIVATE in dict(_refusals(file))


def _refusals(file: Path) -> Iterator[tuple[str, str]]:
    """Each reason, with its cure."""
    try:
        if file.suffix == ".whl":
            _, version, _, tags = parse_wheel_filename(file.name)
        else:
            version, tags = parse_sdist_filename(file.name)[1], frozenset()
        classifiers = email.message_from_bytes(_metadata(file)).get_all("Classifier", [])
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error):
        yield "it is not a readable wheel or sdist", "build it again"
        return
    for platform in sorted({tag.platform for tag in tags if not _PUBLIC_PLATFORM.fullmatch(tag.platform)}):
        yield (
            f"its platform tag is {platform}",
            "build release wheels with `--builder cibuildwheel`, which repairs them",
        )
    if version.local:
        yield f"its version has the local part +{version.local}", "build from a clean, tagged commit"
    if any(str(classifier).startswith("Private ::") for classifier in classifiers):
        yield _PRIVATE, "remove the classifier if it is meant to be public"


def _metadata(file: Path) -> bytes:
    if file.suffix == ".whl":
        with zipfile.ZipFile(file) as wheel:
            for name in wheel.namelist():
                if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
                    with wheel.open(name) as member:
                        return member.read(_LARGEST_METADATA)
    else:
        with tarfile.open(file) as sdist:
            for entry in sdist:
                if re.fullmatch(r"[^/]+/PKG-INFO", entry.name) and (content := sdist.extractfile(entry)):
                    return content.read(_LARGEST_METADATA)
    raise ValueError("no metadata")
