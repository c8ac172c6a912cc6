"""A library that is refused because an older copy of what it needs was already loaded, wherever the copies are from."""

import functools
import glob
import os
from collections.abc import Iterator

from coimport.model.findings import Culprit
from coimport.model.libraries import file_name, is_system_library
from coimport.model.scenarios import Experiment
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprit_at, name
from coimport.rules.evidence.hooks import load_at_start
from coimport.rules.evidence.loader_errors import Lack, image_of, lack_in, loader_errors
from coimport.rules.evidence.rule import Rule

_SYSTEM_FOLDERS = ("/usr/lib/*-linux-*", "/usr/lib64", "/usr/lib", "/usr/local/lib")


def explain(case: Case) -> Iterator[Cause]:
    for opened, error in loader_errors(case):
        lack = lack_in(case, opened, error)
        if not lack:
            continue
        for handed in _handed_to(case, lack):
            if wanted := _copy_that_has_it(case, lack, handed, opened):
                yield _cause(case, lack, handed, wanted)


def _handed_to(case: Case, lack: Lack) -> list[str]:
    """Return the libraries that were in the process already, and that the refused binary asks for by name."""
    image = image_of(case, lack.user.file)
    if lack.library:
        names = {file_name(lack.library)}
    elif image:
        names = set(image.needed)
    else:
        return []
    return [path for path in case.attempt.loaded if file_name(path) in names]


def _copy_that_has_it(case: Case, lack: Lack, handed: str, opened: str) -> str | None:
    for path in _other_copies(case, file_name(handed), [lack.user.file, opened]):
        image = image_of(case, path)
        # The refused copy may have the symbol too, in another version.
        if image and lack.is_met_by(image.symbols) and not case.locate(path).samefile(case.locate(handed)):
            return path
    return None


def _other_copies(case: Case, library: str, users: list[str]) -> Iterator[str]:
    """Yield the files of this name: in wheels, then around its users as in a conda prefix, then in the system."""
    for binary in case.process.copies.get(library, ()):
        yield binary.path
    for user in users:
        for folder in case.locate(user).parents:
            yield str(folder / library)
    for pattern in _SYSTEM_FOLDERS:
        yield from glob.glob(os.path.join(pattern, glob.escape(library)))


def _first_loader(case: Case, handed: str) -> Culprit:
    """Find the binary that brought `handed` in, or else name the library itself."""
    loaded = case.attempt.loaded
    for path in loaded:
        image = case.binaries.get(path) or image_of(case, path)
        if image and file_name(handed) in image.needed and loaded.index(path) < loaded.index(handed):
            return culprit_at(path, case.inventory)
    return culprit_at(handed, case.inventory)


def _cause(case: Case, lack: Lack, handed: str, wanted: str) -> Cause:
    library, first = file_name(handed), _first_loader(case, handed)
    by_whom = "" if first.file == handed else f", by {name(first)}"
    return Cause(
        RULE.name,
        f"{_called(case, handed)} was loaded first{by_whom}, and lacks what {name(lack.user)} needs",
        (first, culprit_at(handed, case.inventory), lack.user),
        f"The loader keeps one library per name. That copy has no {lack.words}, and {_called(case, wanted)} has.",
        f"load {_called(case, wanted)} first",
        f"take {library} from one place for the whole environment, or bundle it under a unique name",
        experiments=functools.partial(_experiments, case, wanted),
        is_likely=True,
        hazard=f"{_called(case, handed)} was loaded first, and has no {lack.words}",
    )


def _called(case: Case, path: str) -> str:
    """Name a copy. Those outside the wheels are told apart only by their folders."""
    return path if is_system_library(path) else name(culprit_at(path, case.inventory))


def _experiments(case: Case, wanted: str) -> list[Experiment]:
    return [load_at_start(f"with {_called(case, wanted)} loaded first", wanted)]


RULE = Rule(
    "other-copy-loaded-first",
    summary="An older copy of a library was loaded first, from the system or from conda",
    mechanism="The loader keeps one library per name. If one package brings in the system's copy, a later one that "
    "needs conda's newer copy is refused, and the other way round. coimport reads the loader's error, finds who loaded "
    "the first copy, and looks for one that has what was lacking. It names this cause if loading that one first cures "
    "the failure.",
    example="In a conda-forge environment on Debian 12, the wheel of onnxruntime 1.23.2 loads the system's "
    "`libstdc++.so.6`, and `import sqlite3` then fails for want of `CXXABI_1.3.15`.",
    today="Load the newer copy first. `--fix` writes a module that does.",
    maintainers="Take the library from one place for the whole environment, or bundle it under a unique name.",
    explain=explain,
    rank=92,
)
