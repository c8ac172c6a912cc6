"""Copies of one library that differ only because a repair tool has named each after its hash, and then patched it."""

import functools
import hashlib
import re
from pathlib import Path

from coimport.model.binaries import Binary
from coimport.model.libraries import file_name
from coimport.model.targets import Platform
from coimport.rules.evidence.case import Seen
from coimport.scan.formats.elf import read_elf
from coimport.scan.formats.source import CHUNK, FileSource
from coimport.scan.metadata import same_bytes

_HASH = re.compile(r"-[0-9a-f]{8,}\b")


def is_repaired_copy(seen: Seen, own: Binary, copy: Binary) -> bool:
    """The name only suggests it: it may hold a date, and the hash does not cover what the library links to."""
    if not _HASH.search(own.library_name or own.name):
        return False
    pairs = [(own, copy)]
    for ours, theirs in pairs:
        if not _holds_the_same(seen, ours, theirs):
            return False
        their_links = _bundled_links(seen, theirs)
        for name, link in _bundled_links(seen, ours).items():
            # Releases of a repair tool differ in what they leave to the system.
            if name in their_links and (link, their_links[name]) not in pairs:
                pairs.append((link, their_links[name]))
    return True


def _bundled_links(seen: Seen, user: Binary) -> dict[str, Binary]:
    """Map the name of each, without its hashes and its version, to the library."""
    links = {}
    for name in user.needed:
        if library := seen.process.intended(user, name):
            links[_HASH.sub("", file_name(name)).partition(".")[0]] = library
    return links


def _holds_the_same(seen: Seen, one: Binary, other: Binary) -> bool:
    if one is other or same_bytes(one.digest, other.digest):
        return True
    if set(one.symbols.exports.splitlines()) != set(other.symbols.exports.splitlines()):
        return False
    if one.platform is not Platform.LINUX:  # there, a repair may write new names into any section
        return True
    ours, theirs = (_contents(seen.locate(binary.path), binary.digest) for binary in (one, other))
    return ours == theirs or not ours or not theirs  # a file need not have a section table


@functools.lru_cache(maxsize=1024)
def _contents(path: Path, _digest: str) -> frozenset[bytes]:
    """Hash each section of code or data. The digest keeps the cache from answering for an earlier file at the path."""
    hashes = set()
    with path.open("rb") as file:
        image = read_elf(FileSource(file))
        for offset, size in image.contents if image else ():
            file.seek(offset)
            section = hashlib.sha256()
            for done in range(0, size, CHUNK):
                section.update(file.read(min(CHUNK, size - done)))
            hashes.add(section.digest())
    return frozenset(hashes)
