"""Reads every member of a wheel once."""

from pathlib import Path
from typing import IO
from zipfile import ZipInfo

from coimport.errors import UnreadableError
from coimport.model.binaries import Inventory
from coimport.model.findings import Gap
from coimport.model.targets import Platform
from coimport.scan.archive import ArchiveError, StreamedSource, member_bytes, open_member
from coimport.scan.contents import MAX_THREADS, FileFacts, inventory_of, is_worth_reading, read_file
from coimport.scan.formats.source import DamagedError, at_most
from coimport.scan.metadata import MAX_METADATA_BYTES, parse_metadata, parse_record, wheel_platform
from coimport.scan.wheels import HINT, installed_path, read_directory
from coimport.support.parallel import cores, parallel_map

_OWN_TASK_BYTES = 64 << 10


def read_wheel(path: Path) -> Inventory:
    try:
        return _read(path)
    except UnreadableError as error:
        return Inventory(unreadable=(Gap.of(error),))
    except (OSError, ArchiveError, DamagedError) as error:
        return Inventory(unreadable=(Gap(f"cannot read {path.name}: {error}", HINT),))


def _read(path: Path) -> Inventory:
    members, metadata_member = read_directory(path)
    platform = wheel_platform(path.name)
    with path.open("rb") as file:
        metadata = parse_metadata(member_bytes(file, metadata_member), metadata_member.filename.partition("/")[0])
        recorded = _recorded(file, members.get(metadata_member.filename.removesuffix("METADATA") + "RECORD"))

    def read_batch(names: list[str]) -> dict[str, FileFacts]:
        with path.open("rb") as file:
            return {name: read_wheel_member(file, members[name], name, platform, path.name) for name in names}

    facts: dict[str, FileFacts] = {}
    for batch in parallel_map(read_batch, _batches(members), min(cores(), MAX_THREADS)):
        facts |= batch
    files = {}
    for name, member in members.items():
        # The CRC has been checked, so it comes first. RECORD's digest serves to compare with installed files.
        files[name] = f"crc32={member.CRC:08x}-{member.file_size} {recorded.get(name, '')}"
    return inventory_of(metadata, files, [facts[name] for name in sorted(facts)], platform)


def _batches(members: dict[str, ZipInfo]) -> list[list[str]]:
    """Split the work. The largest go first, so that the threads end together. The small ones are one task."""
    by_size = sorted(members, key=lambda name: -members[name].file_size)
    batches = [[name] for name in by_size if members[name].file_size >= _OWN_TASK_BYTES]
    batches.insert(1, by_size[len(batches) :])
    return batches


def _recorded(file: IO[bytes], record: ZipInfo | None) -> dict[str, str]:
    if record is None:
        return {}
    at_most(record.file_size, MAX_METADATA_BYTES, "bytes of RECORD")
    return {installed_path(path): digest for path, digest in parse_record(member_bytes(file, record)).items()}


def read_wheel_member(file: IO[bytes], member: ZipInfo, path: str, platform: Platform | None, wheel: str) -> FileFacts:
    try:
        source = open_member(file, member)
        facts = read_file(source, path, platform) if is_worth_reading(path) else FileFacts()
        if isinstance(source, StreamedSource):
            source.verify()
    except (ArchiveError, DamagedError) as error:
        return FileFacts(gap=Gap(f"cannot read {path} in {wheel}: {error}", HINT))
    return facts
