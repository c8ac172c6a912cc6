"""Libraries that the loader handed to a binary in place of the one that it came with, because they share a name."""

from collections.abc import Iterator
from dataclasses import dataclass

from coimport.model.binaries import Binary
from coimport.model.libraries import file_name, is_runtime
from coimport.rules.evidence.case import Case
from coimport.rules.evidence.frames import distribution_of_module
from coimport.scan.metadata import same_bytes
from coimport.scan.symbols import lacking_symbols


@dataclass(frozen=True)
class Namesake:
    user: Binary
    name: str
    own: Binary | None  # None if the user counts on the system's
    handed: str  # its path
    lacking: tuple[str, ...]


def namesakes_in(case: Case) -> Iterator[Namesake]:
    process, loaded = case.process, set(case.attempt.loaded)
    present = {_name(case, path): path for path in reversed(case.attempt.loaded)}
    # A library that failed to load is in no list, so all of the failing import's own are looked at.
    failing = distribution_of_module(case.attempt.module or "", case.inventory)
    failed = [case.binaries[path] for path in case.attempt.failed_loads if path in case.binaries]
    others = [each for each in case.inventory.binaries if each.distribution == failing and not each.module]
    for user in dict.fromkeys([*process.closure([*failed, *reversed(case.loaded)]), *others]):
        for name in user.needed:
            own, handed = process.intended(user, name), present.get(file_name(name).lower())
            copy = case.binaries.get(handed or "")
            if not handed or (own and own.path in loaded) or (copy and copy.distribution == user.distribution):
                continue
            if own and copy and same_bytes(own.digest, copy.digest):
                continue
            if own or (copy and copy.distribution not in process.required_by(user.distribution)):
                around = process.closure([user])
                lacking = lacking_symbols(user, name, copy, intended=own, others=around) if copy else ()
                if own or lacking or not is_runtime(handed):
                    yield Namesake(user, name, own, handed, lacking)


def _name(case: Case, path: str) -> str:
    binary = case.binaries.get(path)
    return file_name((binary and binary.library_name) or path).lower()
