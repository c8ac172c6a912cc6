"""Which of a wheel's binaries must load, and which of the libraries that they need a user would not have."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from coimport.model.binaries import Binary
from coimport.model.targets import Platform
from coimport.scan.policies import policy_of
from coimport.scan.wheel_file import WheelFile

# A driver must match the kernel, so no wheel can bundle one.
_GPU_DRIVER = re.compile(r"lib(cuda|nvidia-[\w-]+|nvcuvid|nvoptix|OpenCL|vulkan|ze_loader|EGL|OpenGL|GLX|drm\w*)\.so.*")
# Windows has no list of its own DLLs. These come only with a compiler, which CI runners have on PATH and users do not.
_COMPILER_DLL = re.compile(
    r"(libstdc\+\+-6|libgcc_s_\w+-1|libwinpthread-1|libgomp-1|libgfortran-\d|libquadmath-0|libc\+\+|libunwind"
    r"|ucrtbased|msvcp140(_\d)?d|vcruntime140(_1)?d|vcomp140d)\.dll"
)
_SYSTEM_FOLDER = re.compile(r"/(usr/)?lib(32|64)?(/.*)?|/System/.*")
_OWN_FOLDER = re.compile(r"(\$ORIGIN|\$\{ORIGIN\}|@loader_path)(?=/|$)")


@dataclass(frozen=True)
class UnmetNeed:
    user: Binary
    library: str
    bundled: Binary | None  # the wheel has it, where the loader will not look
    build_folders: tuple[str, ...]  # where else the loader is told to look


def library_users(wheel: WheelFile) -> dict[str, list[Binary]]:
    """Map each needed file name to the binaries of the wheel and its company that need it."""
    users: dict[str, list[Binary]] = {}
    for binary in (*wheel.binaries, *wheel.company.binaries):
        for library in binary.needed:
            users.setdefault(posixpath.basename(library), []).append(binary)
    return users


def load_roots(wheel: WheelFile, binary: Binary) -> list[Binary]:
    """List `binary` and every binary that cannot load without it."""
    users = library_users(wheel)
    found = {binary.path: binary}
    waiting = [binary]
    while waiting:
        for name in file_names(waiting.pop()):
            for user in users.get(name, ()):
                is_optional = any(posixpath.basename(library) == name for library in user.delay_loaded)
                if user.path not in found and not is_optional:
                    found[user.path] = user
                    waiting.append(user)
    return list(found.values())


def must_load(wheel: WheelFile, binary: Binary) -> bool:
    """Say whether a user depends on `binary`: it is no plugin, and no module that the package can do without."""
    for root in load_roots(wheel, binary):
        if root.module and (len(wheel.modules) == 1 or not wheel.code.does_without(root.module)):
            return True
        if not root.module and wheel.code.opens(root.name):
            return True
    return False


def file_names(binary: Binary) -> set[str]:
    """Give the names that a loader knows a library by."""
    own_name = posixpath.basename(binary.library_name or binary.name)
    return {own_name} if binary.platform is Platform.WINDOWS else {own_name, binary.name}


def by_file_name(binaries: Iterable[Binary]) -> dict[str, Binary]:
    found = {}
    for binary in binaries:
        for name in file_names(binary):
            found[name] = binary
    return found


def unmet_needs(wheel: WheelFile) -> Iterator[UnmetNeed]:
    """Find the libraries that neither the wheel, its company nor the system of its tag provides."""
    if not wheel.tags.platforms:
        return
    bundled, provided = by_file_name(wheel.inventory.binaries), by_file_name(wheel.company.binaries)
    within_reach = _within_reach(wheel)
    for user in wheel.binaries:
        if user.platform is not wheel.tags.platforms[0].system:
            continue
        for library in user.needed:
            name = posixpath.basename(library)
            if library in user.delay_loaded or _is_on_every_system(library, user, wheel):
                continue
            if library.startswith("/"):
                yield UnmetNeed(user, library, bundled.get(name), (posixpath.dirname(library),))
            elif name in provided or name in within_reach:
                continue
            elif name not in bundled or not wheel.code.may_open(name):
                yield UnmetNeed(user, library, bundled.get(name), _build_folders(user))


def _is_on_every_system(library: str, user: Binary, wheel: WheelFile) -> bool:
    if user.platform is Platform.WINDOWS:
        return not _COMPILER_DLL.fullmatch(library)
    if library.startswith("/"):
        return user.platform is Platform.MACOS and bool(_SYSTEM_FOLDER.fullmatch(library))
    if user.platform is Platform.MACOS:
        return any(map(_SYSTEM_FOLDER.fullmatch, user.search_paths))
    policy = policy_of(wheel.tags.platforms[0])
    return bool(_GPU_DRIVER.fullmatch(library) or (policy and policy.allows_library(library)))


def _within_reach(wheel: WheelFile) -> set[str]:
    """Name the bundled libraries that some binary can find. Once one has, the loader gives it to all the others."""
    folders = set()
    for binary in (*wheel.inventory.binaries, *wheel.company.binaries):
        named_paths = [posixpath.dirname(library) for library in binary.needed]
        for folder in (*binary.search_paths, *named_paths):
            if match := _OWN_FOLDER.match(folder):
                folders.add(posixpath.normpath(f"./{posixpath.dirname(binary.path)}/{folder[match.end() :]}"))
    names = set()
    for binary in wheel.inventory.binaries:
        if binary.module or binary.platform is Platform.WINDOWS:  # an import or `add_dll_directory` may come first
            names |= file_names(binary)
        elif posixpath.normpath(posixpath.dirname(binary.path)) in folders or binary.path.startswith("../"):
            names.add(binary.name)
    return names


def _build_folders(binary: Binary) -> tuple[str, ...]:
    return tuple(path for path in binary.search_paths if path.startswith("/") and not _SYSTEM_FOLDER.fullmatch(path))
