"""What the system's loader said when it refused a binary, and the files that its words point to."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from coimport.model.binaries import Symbols
from coimport.model.findings import Culprit
from coimport.model.libraries import file_name
from coimport.rules.evidence.case import Case
from coimport.rules.evidence.frames import culprit_at
from coimport.scan.formats.detect import READERS
from coimport.scan.formats.image import Image
from coimport.scan.formats.source import DamagedError, FileSource
from coimport.scan.symbols import has_name
from coimport.support.symbols import demangle

_NO_VERSION = re.compile(r"(.*): version [`']([^']+)' not found \(required by (.*)\)")
_NO_SYMBOL = re.compile(r"(.*): undefined symbol: ([\w.$]+)(?:, version ([\w.]+))?")


@dataclass(frozen=True)
class Lack:
    """`user` could not load for want of a symbol, or of a symbol version in `library`."""

    user: Culprit
    symbol: str = ""
    version: str = ""
    library: str = ""
    symbol_version: str = ""

    @property
    def words(self) -> str:
        if self.version:
            return f"version {self.version}"
        return f"{demangle(self.symbol)}@{self.symbol_version}" if self.symbol_version else demangle(self.symbol)

    def is_met_by(self, symbols: Symbols) -> bool:
        if self.version:
            return has_name(symbols.versions, self.version)
        return has_name(symbols.exports, self.symbol)


def loader_errors(case: Case) -> Iterator[tuple[str, str]]:
    """Yield the binary whose loading ended the run, with the error's message. Errors that were caught are left out."""
    path = case.attempt.extension
    if path and path in case.attempt.failed_loads:
        yield path, case.attempt.failed_loads[path].message


def lack_in(case: Case, opened: str, error: str) -> Lack | None:
    """Read the error that glibc gave for the binary `opened`."""
    if found := _NO_VERSION.search(error):
        user, library = library_called(case, found[3], opened), library_called(case, found[1], opened)
        return Lack(user, version=found[2], library=library.file)
    if found := _NO_SYMBOL.search(error):
        return Lack(library_called(case, found[1], opened), symbol=found[2], symbol_version=found[3] or "")
    return None


def library_called(case: Case, spelling: str, opened: str) -> Culprit:
    """Find the file that the loader means, which it spells with every `..` of the search path."""
    if "/" not in spelling:
        return culprit_at(opened, case.inventory)
    path = os.path.normpath(spelling)
    for binary in case.inventory.binaries:
        if binary.name == file_name(path) and f"/{path}".endswith(f"/{binary.path}"):
            return binary.culprit
    return culprit_at(path, case.inventory)


def image_of(case: Case, path: str) -> Image | None:
    """Read a library's tables. It may lie outside every wheel, and so be in no inventory."""
    try:
        with case.locate(path).open("rb") as file:
            return READERS[case.process.platform](FileSource(file))
    except (OSError, DamagedError):
        return None
