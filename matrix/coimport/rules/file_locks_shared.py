"""Two libraries in one process that lock one file, and cannot see each other's locks."""

from collections import defaultdict
from collections.abc import Iterator

from coimport.model.libraries import file_name, is_runtime, is_system_library
from coimport.model.scenarios import Experiment
from coimport.probe.instruments import calls
from coimport.rules.evidence.case import Case, Cause
from coimport.rules.evidence.frames import culprits_at, name
from coimport.rules.evidence.rule import Rule, Stage
from coimport.scan.symbols import imports

_OWN_LOCKS = Experiment(
    "with each open file holding its own locks",
    variables=((calls.OWN_LOCKS, "1"),),
    instruments=(calls.INSTRUMENT.name,),
)


def explain(case: Case) -> Iterator[Cause]:
    if not any({"fcntl", "fcntl64"} & imports(binary) for binary in case.loaded):
        return
    holders: dict[tuple[int, str], set[str]] = defaultdict(set)
    for lock in calls.calls_in(case.traced).locks:
        if lock.library and not is_runtime(lock.library):
            holders[lock.process, lock.file].add(lock.library)
    for (_, file), libraries in holders.items():
        if len(libraries) < 2:
            continue
        first, second, *_ = culprits_at(sorted(sorted(libraries), key=is_system_library), case.inventory)
        yield Cause(
            RULE.name,
            f"{name(first)} and {name(second)} both lock {file_name(file)}, and cannot see each other's locks",
            (first, second),
            "POSIX locks belong to the process. So two copies of a library each take themselves for the file's only "
            "user, and closing the file in one drops the other's locks.",
            f"open {file_name(file)} through one of them only, or use them in separate processes",
            "link the one shared copy of the library, or take locks with F_OFD_SETLK",
            experiments=lambda: [_OWN_LOCKS],
            is_likely=True,
        )
        return


RULE = Rule(
    "file-locks-shared",
    summary="Two copies of a library lock one file, and cannot see each other's locks",
    mechanism="POSIX locks belong to the process, so a library that relies on them keeps its own list of the files "
    "that it has open. A second copy has a second list. On Linux, coimport runs the failure again to see which library "
    "locks which file. It names this cause if giving each open file its own locks cures the failure.",
    example="apsw 3.50.4.0 has its own SQLite. When the standard library's closes the same database, it deletes the "
    "write-ahead log, and a committed row is lost.",
    today="Open the file through one copy only, or use separate processes.",
    maintainers="Link the one shared copy of the library, or take locks with `F_OFD_SETLK`.",
    explain=explain,
    stage=Stage.TRACED,
    rank=40,
)
