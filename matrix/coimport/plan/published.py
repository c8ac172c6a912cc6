"""A release on the index, read as a folder of its files would be."""

import email
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from email.message import Message
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from coimport.errors import IncompleteError, UnreadableError, UsageError
from coimport.install.releases import download, release_files
from coimport.model.plans import Plan, ReleaseFile
from coimport.plan.distributions import dependencies_in, read_metadata
from coimport.support.files import file_sha256
from coimport.support.parallel import parallel_map
from coimport.support.progress import announce
from coimport.support.secrets import without_secrets

if TYPE_CHECKING:
    from coimport.install.index import IndexFile

_DOWNLOADS_AT_ONCE = 6


def read_release(requirement: str, *, to_lock: bool) -> tuple[str, list[ReleaseFile]]:
    """Give the release's exact pin and its files. Only a lock needs more than the index's list."""
    name = parse_release(requirement).name
    listed = release_files(requirement)
    pin = f"{name}=={listed[0].version}"
    wheels = [file for file in listed if file.is_wheel]
    if not wheels:
        raise UsageError(f"{pin} has no wheel, only an sdist", "Build its wheels, and test them with --wheels DIR.")
    if not to_lock:
        return pin, [ReleaseFile(file.name, file.sha256, name, file.requires_python) for file in listed]

    with tempfile.TemporaryDirectory(prefix="coimport-") as scratch:
        # A release's wheels state the same requirements, with markers for what differs.
        metadata = _metadata_of(min(wheels, key=lambda wheel: wheel.name), Path(scratch))
        hashes = parallel_map(lambda file: _sha256_of(file, Path(scratch)), listed, _DOWNLOADS_AT_ONCE)
    files = []
    for file, sha256 in zip(listed, hashes, strict=True):
        requires_python = file.requires_python or str(metadata.get("Requires-Python", ""))
        files.append(ReleaseFile(file.name, sha256, name, requires_python, dependencies_in(metadata)))
    return pin, files


def parse_release(requirement: str) -> Requirement:
    error = UsageError(
        f"--release {without_secrets(requirement)!r} names no release",
        "Write it like 'markupsafe' or 'markupsafe==3.0.2'. For files on this machine, use --wheels DIR.",
    )
    try:
        parsed = Requirement(requirement)
    except InvalidRequirement:
        raise error from None
    if parsed.url or parsed.marker or parsed.extras or requirement.endswith((".whl", ".tar.gz")):
        raise error
    parsed.name = canonicalize_name(parsed.name)
    return parsed


def download_planned(plan: Plan, names: Collection[str], folder: Path) -> None:
    """Download those of the plan's files that are named, and check that they are the ones that it locked."""
    listed = {}
    for pin in plan.overrides.releases:
        listed.update({file.name: file for file in release_files(pin)})
    wanted = []
    for file in plan.files:
        if file.name not in names or (folder / file.name).exists():
            continue
        if file.name not in listed:
            raise IncompleteError(f"the index no longer offers {file.name}", "Lock the plan again.")
        wanted.append(replace(listed[file.name], sha256=file.sha256))
    announce("downloading the release")
    parallel_map(lambda file: download(file, folder), wanted, _DOWNLOADS_AT_ONCE)


def are_planned(requirements: Sequence[str], plan: Plan) -> bool:
    """Tell whether the plan is for the releases that `--release` asks for."""
    planned = dict(pin.partition("==")[::2] for pin in plan.overrides.releases)
    asked = [parse_release(requirement) for requirement in requirements]
    if {release.name for release in asked} != set(planned):
        return False
    return all(release.specifier.contains(planned[release.name], prereleases=True) for release in asked)


def _metadata_of(wheel: "IndexFile", scratch: Path) -> Message:
    beside = replace(wheel, name=f"{wheel.name}.metadata", url=f"{wheel.url}.metadata", sha256="")  # PEP 658
    try:
        metadata = email.message_from_bytes(download(beside, scratch).read_bytes())
    except IncompleteError:  # many mirrors do not serve it
        metadata = Message()
    if metadata["Name"]:
        return metadata
    try:
        return read_metadata(download(wheel, scratch))
    except UnreadableError as error:
        raise UnreadableError(f"cannot read {wheel.name}: {error.message}", error.hint) from error


def _sha256_of(file: "IndexFile", scratch: Path) -> str:
    return file.sha256 or file_sha256(download(file, scratch))
