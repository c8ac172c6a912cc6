"""The Windows host inside Wine, plus what Wine only logs: faults that it forgives, and its own gaps."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from coimport.hosts import wine
from coimport.hosts.base import Exit, Launch, controlled
from coimport.hosts.windows import SUPERVISOR, WindowsHost
from coimport.model.environments import Environment
from coimport.support.processes import Finished

_UNLUCKY_START = "failed to map the shared user data"
_LOGGED = re.compile(
    rb"(?:No implementation for |:heap:|unimplemented function |:import_dll Library |:RoGetActivationFactory |"
    rb"%s)[^\n]*" % _UNLUCKY_START.encode(),
)
_CHANNELS = "-all,err+module,warn+module,err+heap,warn+heap,err+combase,err+virtual"
_MOST_STARTS = 3
_WINE_LINE = re.compile(r"(?:[0-9a-f]{4}:)?(?:warn|err|fixme):\w+:|wine: Unhandled")
_MISSING_EXPORT = re.compile(r'No implementation for (.+?\.(?:dll|pyd))\.(\S+) imported from L?"(.*)"', re.IGNORECASE)
_BAD_FREE = re.compile(r":heap:(?:unsafe_block_from_ptr|validate_used_block|validate_large_block|RtlFreeHeap).*")
_UNIMPLEMENTED = re.compile(r"unimplemented function (\S+?\.dll)\.([^\s,]+)", re.IGNORECASE)
_NOT_FOUND = re.compile(r":import_dll Library (\S+) .*not found")
_NO_CLASS = re.compile(r':RoGetActivationFactory Failed to find library for L"(Windows\.[\w.]+)"')
_ACCESS_VIOLATION = 0xC0000005
# Parts of Windows that some versions of Wine do not have.
_WINDOWS_ONLY = re.compile(
    r"(api-ms-|ext-ms-|windows\.|(bcryptprimitives|dxcore|directml|icu|icuuc|icuin|coremessaging|"
    r"d3d12core|mfcore|mfsensorgroup|profapi|twinapi\.appcore|umpdc|winbio|wldp)\.dll)",
    re.IGNORECASE,
)


class WineHost(WindowsHost):
    forgives_bad_frees = True
    added_lines = re.compile(_WINE_LINE.pattern.encode())
    logged = _LOGGED

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self.jobs += 2  # a process spends much of its time waiting for Wine's server

    def path(self, path: Path) -> str:
        return wine.windows_path(path)

    def local(self, path: str) -> str:
        path = super().local(path)
        return path[2:] if path[:2].upper() == "Z:" else path

    def supervisor(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        command = wine.wine_command(self.environment.interpreter.executable, "-I", "-S", self.path(SUPERVISOR))
        return command, wine.wine_environment() if launch.as_is else controlled(wine.wine_environment())

    def start_supervisor(self, launch: Launch, request: Path, stop: Callable[[], None]) -> Finished:
        for _ in range(_MOST_STARTS):
            finished = super().start_supervisor(launch, request, stop)
            # The supervisor exits 0 once it has started its child, so a second try repeats none of a wheel's code.
            if finished.returncode == 0 or _UNLUCKY_START not in "\n".join(finished.matches):
                break
        return finished

    def run(self, launch: Launch) -> Exit:
        variables = {**launch.variables, "WINEDEBUG": _CHANNELS}
        command = launch.command
        if (
            command[0] == self.path(self.environment.python) and not launch.as_is
        ):  # what the launcher would do, without its process
            variables["__PYVENV_LAUNCHER__"] = command[0]
            command = [self.path(self.environment.interpreter.executable), *command[1:]]
        exit, finished = self.supervise(replace(launch, command=command, variables=variables))
        logged = "\n".join(finished.matches)
        missing = [
            (library, symbol, self.local(importer.replace("\\\\", "\\")))
            for library, symbol, importer in _MISSING_EXPORT.findall(logged)
            if not _is_part_of_windows(library)
        ]
        own_output = [line for line in finished.output.splitlines() if not _WINE_LINE.match(line)]
        bad_frees = tuple(_BAD_FREE.findall(logged))
        # Many libraries ask for a class and do without it, so that cannot excuse a fault of another kind.
        has_other_cause = missing or bad_frees or exit.code == _ACCESS_VIOLATION
        return replace(
            exit,
            output=replace(finished, output="\n".join(own_output)).tail(),
            missing_exports=tuple(dict.fromkeys(missing)),
            bad_frees=bad_frees,
            gap=_gap(logged) or ("" if has_other_cause else _missing_class(logged)),
        )


def _is_part_of_windows(library: str) -> bool:
    name = library.lower()
    if name.startswith(("msvcp140", "vcruntime140", "concrt140", "vcomp140")):  # redistributable, and often bundled
        return False
    system = Path(wine.wine_environment()["WINEPREFIX"], "drive_c", "windows", "system32")
    return bool(_WINDOWS_ONLY.match(name)) or (system / name).exists()


def _gap(logged: str) -> str:
    if _UNLUCKY_START in logged:
        return "Wine failed to start a child process, which another run will probably start"
    for library, symbol in _UNIMPLEMENTED.findall(logged):
        if _is_part_of_windows(library):
            return f"Wine does not implement {symbol} in {library}"
    return next((f"Wine has no {name}" for name in _NOT_FOUND.findall(logged) if _WINDOWS_ONLY.match(name)), "")


def _missing_class(logged: str) -> str:
    return next((f"Wine has no Windows Runtime class {name}" for name in _NO_CLASS.findall(logged)), "")
