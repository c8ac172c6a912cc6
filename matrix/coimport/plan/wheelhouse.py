"""Reads a folder of wheels and sdists that were built elsewhere."""

import re
from collections.abc import Iterator, Sequence
from email.message import Message
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from coimport.config.subjects import is_from_an_index
from coimport.errors import UnreadableError, UsageError
from coimport.model.plans import ReleaseFile
from coimport.plan.distributions import name_and_version, read_metadata
from coimport.support.files import file_sha256
from coimport.support.parallel import parallel_map
from coimport.support.words import some


def read_wheelhouse(folder: Path) -> tuple[ReleaseFile, ...]:
    """Hidden files are passed over, as they are by an upload of `folder/*`."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder", "Give --wheels the folder that holds the wheels.")
    paths = sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=lambda path: path.name)
    if not any(path.suffix == ".whl" for path in paths):
        raise UsageError(f"there is no wheel in {folder}", "Put the wheels directly in it, not in subfolders.")
    names = {path.name for path in paths}
    nested = [each for path in paths if path.is_dir() for each in sorted(path.glob("*.whl")) if each.name not in names]
    if nested:
        message = f"wheels in subfolders would be left out of the release: {some(map(str, nested), 3)}"
        raise UsageError(message, f"Move them into {folder}, or out of it.")
    files = tuple(parallel_map(_read, paths))
    if problems := list(_disagreements([file for file in files if file.distribution])):
        hint = f"Keep only the files of one release in {folder}."
        raise UsageError("\n".join(problems), hint)
    return files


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
    return ReleaseFile(path.name, sha256, name, str(metadata.get("Requires-Python", "")), _dependencies(metadata))


def _dependencies(metadata: Message) -> tuple[str, ...]:
    lines = (" ".join(str(line).split()) for line in metadata.get_all("Requires-Dist", []))
    return tuple(line for line in lines if is_from_an_index(line) and not re.search(r";.*\bextra\b", line))


def _disagreements(files: Sequence[ReleaseFile]) -> Iterator[str]:
    releases = {file.name: name_and_version(file.name) for file in files}
    of_wheels = dict.fromkeys(releases[file.name] for file in files if file.is_wheel)
    for name in dict.fromkeys(name for name, _ in of_wheels):
        if len(versions := [str(version) for each, version in of_wheels if each == name]) > 1:
            yield f"there are wheels of more than one version of {name}: {some(versions)}"
    sdists = [file.name for file in files if file.is_sdist]
    if rivals := [name for name in sdists if [releases[each] for each in sdists].count(releases[name]) > 1]:
        yield f"a release has only one sdist, and these are of the same version: {some(rivals)}"
    for file in files:
        if file.is_sdist and of_wheels and releases[file.name] not in of_wheels:
            listed = some(f"{name} {version}" for name, version in of_wheels)
            yield f"the sdist {file.name} does not match the wheels, which are {listed}"
