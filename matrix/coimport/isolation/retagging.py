"""Writes a copy of a finished wheel in which modules have pybind11 ids of their own."""

import itertools
import stat
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from coimport.errors import UnreadableError
from coimport.isolation.default_id import is_default_id
from coimport.isolation.id_bytes import new_id
from coimport.isolation.modules import Module, installed_path
from coimport.isolation.rewriting import with_own_ids
from coimport.isolation.wheel_files import Member, info_folder, write_wheel
from coimport.model.binaries import Binary
from coimport_buildcfg.policy import TagPolicy

_NOTE_FILE = "COIMPORT"  # in .dist-info


def has_note(files: Iterable[str]) -> bool:
    """Say whether these are the files of a wheel that was isolated here."""
    return any(path.endswith(f".dist-info/{_NOTE_FILE}") for path in files)


def opened_helpers(module: Module) -> list[Binary]:
    """Find the libraries with the module's default id that no module links. Any of the modules may open them."""
    helpers = []
    for part in module.unlinked:
        if any(map(is_default_id, module.ids.intersection(part.binary.pybind11_ids))):
            helpers.append(part.binary)
    return helpers


def new_ids(modules: Sequence[Module], policy: TagPolicy) -> dict[str, tuple[str, ...]]:
    """Work out the ids of each binary that the policy gives a tag, by its path."""
    ids = {}
    for tag, binaries in _binaries_by_tag(modules, policy).items():
        for binary in binaries:
            ids[binary.path] = tuple(sorted(new_id(old, tag) for old in binary.pybind11_ids))
    return ids


def write_retagged(original: Path, modules: Sequence[Module], policy: TagPolicy, copy: Path) -> None:
    with zipfile.ZipFile(original) as archive:
        members = {installed_path(entry.filename): entry for entry in archive.infolist() if not entry.is_dir()}
        info = info_folder(members)
        if info is None:
            raise UnreadableError(f"{original} has no .dist-info/WHEEL file", "Build the wheel again.")
        members.pop(f"{info}/{_NOTE_FILE}", None)
        changed: dict[str, bytes] = {}
        for tag, binaries in _binaries_by_tag(modules, policy).items():
            changed.update(with_own_ids(binaries, lambda path: archive.read(members[path]), tag).files)
        ids = new_ids(modules, policy)
        lines = [f"{path} {' '.join(ids[path])}\n" for path in sorted(changed)]
        text = "`coimport isolate` set these pybind11 ids:\n" + "".join(lines)
        note = Member(f"{info}/{_NOTE_FILE}", text.encode())
        write_wheel(copy, itertools.chain(_copies(archive, members, changed), [note]), info)


def _binaries_by_tag(modules: Sequence[Module], policy: TagPolicy) -> dict[str, list[Binary]]:
    by_tag: dict[str, list[Binary]] = {}
    for module in modules:
        if tag := policy.tag_for(module.name):
            binaries = [*by_tag.get(tag, ()), *(part.binary for part in module.parts), *opened_helpers(module)]
            by_tag[tag] = list({binary.path: binary for binary in binaries}.values())
    return by_tag


def _copies(
    archive: zipfile.ZipFile, members: Mapping[str, zipfile.ZipInfo], changed: Mapping[str, bytes]
) -> Iterator[Member]:
    for path, entry in members.items():
        is_executable = bool(entry.external_attr >> 16 & stat.S_IXUSR)
        yield Member(entry.filename, changed.get(path) or archive.read(entry), is_executable)
