"""Reads a folder of wheels and sdists that were built elsewhere."""

from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import Version

from coimport.errors import UnreadableError, UsageError
from coimport.model.plans import ReleaseFile
from coimport.plan.distributions import dependencies_in, name_and_version, read_metadata
from coimport.support.files import file_sha256
from coimport.support.parallel import parallel_map
from coimport.support.words import some


def read_wheelhouse(folder: Path) -> tuple[ReleaseFile, ...]:
    """Read each file but the hidden ones, which an upload of `folder/*` passes over too."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder", "Give --wheels the folder that holds the wheels.")
    paths = sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=lambda path: path.name)
    if not any(path.suffix == ".whl" for path in paths):
        raise UsageError(f"there is no wheel in {folder}", "Put the wheels directly in it, not in subfolders.")
    if nested := _wheels_only_in_subfolders(paths):
        message = f"wheels in subfolders would be left out of the release: {some(map(str, nested), 3)}"
        raise UsageError(message, f"Move them into {folder}, or out of it.")
    files = tuple(parallel_map(_read, paths))
    if problems := _disagreements([file for file in files if file.distribution]):
        raise UsageError("\n".join(problems), f"Keep only the files of one release in {folder}.")
    return files


def _wheels_only_in_subfolders(paths: Sequence[Path]) -> list[Path]:
    names = {path.name for path in paths}
    nested = []
    for path in paths:
        if path.is_dir():
            nested += [wheel for wheel in sorted(path.glob("*.whl")) if wheel.name not in names]
    return nested


def _read(path: Path) -> ReleaseFile:
    bare = ReleaseFile(path.name)
    if not (bare.is_wheel or bare.is_sdist):
        return bare
    if not path.is_file():
        return ReleaseFile(path.name, fault="it is not a regular file")
    sha256 = file_sha256(path)
    try:
        name, version = name_and_version(path.name)
    except ValueError:
        return ReleaseFile(
            path.name, sha256, fault=f"its name is not that of {'a wheel' if bare.is_wheel else 'an sdist'}"
        )
    try:
        metadata = read_metadata(path, whole=bare.is_sdist)
    except UnreadableError as error:
        return ReleaseFile(path.name, sha256, name, fault=error.message)
    stated = (canonicalize_name(str(metadata["Name"])), canonicalize_version(str(metadata["Version"])))
    if stated != (name, canonicalize_version(version)):
        fault = f"its metadata says that it is {metadata['Name']} {metadata['Version']}"
        return ReleaseFile(path.name, sha256, name, fault=fault)
    return ReleaseFile(path.name, sha256, name, str(metadata.get("Requires-Python", "")), dependencies_in(metadata))


def _disagreements(files: Sequence[ReleaseFile]) -> list[str]:
    """Say why these cannot be the files of one release."""
    versions: dict[str, list[Version]] = {}
    sdists: dict[tuple[str, Version], list[str]] = {}
    for file in files:
        name, version = name_and_version(file.name)
        if file.is_sdist:
            sdists.setdefault((name, version), []).append(file.name)
        elif version not in versions.setdefault(name, []):
            versions[name].append(version)

    problems, releases = [], []
    for name, its_versions in versions.items():
        releases += [f"{name} {version}" for version in its_versions]
        if len(its_versions) > 1:
            problems.append(f"there are wheels of more than one version of {name}: {some(map(str, its_versions))}")
    for (name, version), rivals in sdists.items():
        if len(rivals) > 1:
            problems.append(f"a release has only one sdist, and these are of the same version: {some(rivals)}")
        if versions and version not in versions.get(name, []):
            problems.append(f"the sdist {rivals[0]} does not match the wheels, which are {some(releases)}")
    return problems
