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
        return wine.local_path(super().local(path))

    def supervisor(self, launch: Launch) -> tuple[list[str], dict[str, str]]:
        command = wine.wine_command(self.environment.interpreter.executable, "-I", "-S", self.path(SUPERVISOR))
        return command, wine.wine_environment() if launch.as_is else controlled(wine.wine_environment())

    def search_path(self, launch: Launch) -> list[Path]:
        """Even the user's own command has no Windows PATH to find a conda Python's DLLs by."""
        return super().search_path(launch) or [self.environment.interpreter.executable.parent / "Library" / "bin"]

    def start_supervisor(self, launch: Launch, request: Path, stop: Callable[[], None]) -> Finished:
        for _ in range(_MOST_STARTS):
            finished = super().start_supervisor(launch, request, stop)
            # The supervisor exits 0 once it has started its child, so a second try repeats none of a wheel's code.
            if finished.returncode == 0 or _UNLUCKY_START not in "\n".join(finished.matches):
                break
        return finished

    def run(self, launch: Launch) -> Exit:
        launch = self._without_launcher(launch)
        exit, finished = self.supervise(replace(launch, variables={**launch.variables, "WINEDEBUG": _CHANNELS}))
        logged = "\n".join(finished.matches)
        own_output = [line for line in finished.output.splitlines() if not _WINE_LINE.match(line)]
        missing, bad_frees, gap = self._missing_exports(logged), tuple(_BAD_FREE.findall(logged)), _gap(logged)
        # Many libraries ask for a class and do without it, so that cannot excuse a fault of another kind.
        if not (gap or missing or bad_frees or exit.code == _ACCESS_VIOLATION):
            gap = _missing_class(logged)
        output = replace(finished, output="\n".join(own_output)).tail()
        return replace(exit, output=output, missing_exports=missing, bad_frees=bad_frees, gap=gap)

    def _without_launcher(self, launch: Launch) -> Launch:
        """Does what a virtual environment's python.exe would do, and so saves its process."""
        launcher = self.path(self.environment.python)
        if launch.as_is or launch.command[0] != launcher:
            return launch
        command = [self.path(self.environment.interpreter.executable), *launch.command[1:]]
        return replace(launch, command=command, variables={**launch.variables, "__PYVENV_LAUNCHER__": launcher})

    def _missing_exports(self, logged: str) -> tuple[tuple[str, str, str], ...]:
        missing = []
        for library, symbol, importer in _MISSING_EXPORT.findall(logged):
            if not _is_part_of_windows(library):
                missing.append((library, symbol, self.local(importer.replace("\\\\", "\\"))))
        return tuple(dict.fromkeys(missing))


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
    for name in _NOT_FOUND.findall(logged):
        if _WINDOWS_ONLY.match(name):
            return f"Wine has no {name}"
    return ""


def _missing_class(logged: str) -> str:
    found = _NO_CLASS.search(logged)
    return f"Wine has no Windows Runtime class {found[1]}" if found else ""
