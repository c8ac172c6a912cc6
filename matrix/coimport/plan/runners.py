"""GitHub's runners, and what coimport can run on them."""

from coimport.model.targets import Platform, Target

_RUNNERS = {
    (Platform.LINUX, "x86_64"): "ubuntu-24.04",
    (Platform.LINUX, "aarch64"): "ubuntu-24.04-arm",
    (Platform.WINDOWS, "x86_64"): "windows-2025",
    (Platform.WINDOWS, "x86"): "windows-2025",
    (Platform.WINDOWS, "arm64"): "windows-11-arm",
    (Platform.MACOS, "x86_64"): "macos-15-intel",
    (Platform.MACOS, "arm64"): "macos-15",
    (Platform.MACOS, "universal2"): "macos-15",
}
_BUILT_ON = {"i686": "x86_64", "armv7l": "aarch64"}
ANY_RUNNER = "ubuntu-24.04"


def has_runner(target: Target) -> bool:
    """Whether some runner has a Python for it that coimport can test with."""
    if not target.is_supported or target.libc or (target.platform, target.arch) not in _RUNNERS:
        return False
    is_windows_on_arm = (target.platform, target.arch) == (Platform.WINDOWS, "arm64")
    return not is_windows_on_arm or int(target.python.partition(".")[2]) >= 11


def no_runner_for(target: Target) -> str:
    """The one thing about it that rules every runner out, so that a report can group such wheels."""
    if target.implementation:
        return str(target).partition(" ")[0]
    if target.libc:
        return target.libc
    return f"{target.platform} {target.arch}" if (target.platform, target.arch) not in _RUNNERS else str(target)


def runner_for(target: Target) -> str | None:
    """Where its wheel is built. None if that takes an emulator."""
    return _RUNNERS.get((target.platform, _BUILT_ON.get(target.arch, target.arch)))
