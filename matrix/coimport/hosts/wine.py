"""coimport's own Wine prefix: made once, kept warm during a run, and stopped by its last user."""

import atexit
import functools
import os
import shutil
import subprocess
import threading
from pathlib import Path
from typing import IO

from coimport.errors import IncompleteError, MissingToolError
from coimport.model.targets import Platform, Target
from coimport.support import cache, process_tree, progress
from coimport.support.conda import install_conda_packages
from coimport.support.files import digest_of
from coimport.support.locks import hold_shared, take_alone

# Wine's own copies lack functions that numpy calls.
_NATIVE = (
    "ucrtbase,vcruntime140,vcruntime140_1,concrt140,vcomp140,"
    "msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,msvcp140_codecvt_ids"
)
# No installers, menus or debugger. Python 3.12+ calls WMI functions that Wine lacks, and does without if it is absent.
_DISABLED = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe,wbemprox"
_CHANGING = ("system.reg", "user.reg", "userdef.reg", "users", "temp", "inf", "logs", "ProgramData", "dosdevices")

_lock = threading.Lock()
_prefix: Path | None = None


def missing() -> MissingToolError | None:
    if shutil.which("wine") and _server():
        return None
    return MissingToolError("Wine is not installed", "Run: sudo apt-get install wine wine64")


def wine_command(program: str | Path, *arguments: str) -> list[str]:
    return [*_fixed_addresses(), shutil.which("wine") or "wine", str(program), *arguments]


@functools.cache
def _fixed_addresses() -> tuple[str, ...]:
    """Debian's Wine cannot start if Linux happens to put its heap at 0x7FFE0000. Containers may forbid this cure."""
    setarch = shutil.which("setarch")
    if not setarch or subprocess.run([setarch, "--addr-no-randomize", "true"], capture_output=True).returncode:
        return ()
    return setarch, "--addr-no-randomize"


def windows_path(path: Path) -> str:
    return "Z:" + str(path.absolute()).replace("/", "\\")


def local_path(path: str) -> str:
    """Takes off the drive that stands for this machine's root."""
    return path[2:] if path[:2].upper() == "Z:" else path


def wine_environment() -> dict[str, str]:
    """The variables for `wine_command`. The first call makes the prefix if need be, and starts its server."""
    global _prefix
    with _lock:
        if _prefix is None:
            if obstacle := missing():
                raise obstacle
            _prefix = _start()
    return _variables(_prefix)


def _variables(prefix: Path) -> dict[str, str]:
    dropped = ("WINE", "DISPLAY", "WAYLAND_DISPLAY", "LC_", "LD_PRELOAD", process_tree.MARK_NAME)
    return {name: value for name, value in os.environ.items() if not name.startswith(dropped)} | {
        "WINEPREFIX": str(prefix),
        "WINEARCH": "win64",
        "WINEDEBUG": "-all,err+virtual",  # which says why a process did not start
        "WINEDLLOVERRIDES": f"{_NATIVE}=n,b;{_DISABLED}=",
        "LC_ALL": "C.UTF-8",  # in the C locale Wine cannot open a path with an accent
        "KMP_AFFINITY": "disabled",  # Intel OpenMP asks Wine for a processor layout that it cannot give
    }


def _server() -> str | None:
    return shutil.which("wineserver") or shutil.which("wineserver", path="/usr/lib/wine")


def _quietly(command: list[str], prefix: Path) -> int:
    """Wine's services inherit these handles and outlive the command, so they cannot be pipes."""
    null = subprocess.DEVNULL
    try:
        return subprocess.run(
            command, env=_variables(prefix), stdin=null, stdout=null, stderr=null, timeout=300
        ).returncode
    except subprocess.TimeoutExpired:
        return -1


def _stop(prefix: Path) -> None:
    for flag in ("-k", "-w"):
        _quietly([str(_server()), flag], prefix)


def _create(prefix: Path) -> None:
    progress.announce("making a Wine prefix")
    runtime = prefix / "runtime"
    install_conda_packages(["vc14_runtime", "vcomp14"], Target(Platform.WINDOWS, "x86_64", "3"), runtime)
    try:
        steps = (wine_command("wineboot", "--init"), wine_command("winecfg", "-v", "win10"))
        if any(_quietly(step, prefix) for step in steps):
            raise IncompleteError("Wine could not make a prefix", "Check that `wine64` is installed, and free space.")
    finally:
        _stop(prefix)
    for pattern in ("msvcp140*.dll", "vcruntime140*.dll", "concrt140.dll", "vcomp140.dll"):
        for library in runtime.glob(pattern):
            os.replace(library, prefix / "drive_c" / "windows" / "system32" / library.name)
    cache.remove(runtime)


def _start() -> Path:
    server = Path(str(_server())).resolve()
    key = digest_of(server, server.stat().st_mtime_ns)[:16]
    users = hold_shared(cache.folder("wine") / f"{key}.users")
    _unseal_if_registry_is_damaged(cache.folder("wine") / key)
    prefix = cache.entry("wine", key, _create, volatile=_CHANGING)
    if _quietly(wine_command("cmd", "/c", "exit"), prefix):
        raise IncompleteError("Wine does not start", f"Delete {prefix} and try again.")
    # An idle shell keeps the server up. Its input closes however coimport ends, and then the server stops by itself.
    keeper = subprocess.Popen(
        wine_command("cmd", "/q"),
        env=_variables(prefix),
        cwd=prefix,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    atexit.register(_leave, prefix, keeper, users)
    return prefix


def _unseal_if_registry_is_damaged(prefix: Path) -> None:
    """Wine rewrites its registry as it runs, so the seal cannot vouch for it."""
    registry = prefix / "system.reg"
    text = registry.read_bytes() if registry.is_file() else b""
    if not (text.startswith(b"WINE REGISTRY") and b"Session Manager" in text and (prefix / "dosdevices/z:").exists()):
        (prefix / cache.SEAL).unlink(missing_ok=True)


def _leave(prefix: Path, keeper: subprocess.Popen[bytes], users: IO[bytes]) -> None:
    keeper.kill()
    keeper.communicate()
    with users:
        if take_alone(users):
            _stop(prefix)
