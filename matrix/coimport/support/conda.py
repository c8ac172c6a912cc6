"""CPython and runtime libraries for any platform, from conda-forge."""

import sys
from collections.abc import Sequence
from pathlib import Path

from coimport.errors import IncompleteError, MissingToolError
from coimport.model.targets import Platform, Target
from coimport.support import cache, progress

EXTRA_HINT = 'Install coimport with its "cross" extra, or run: pip install py-rattler'

_SYSTEMS = {
    Platform.LINUX: ("linux", {"__unix": "0", "__linux": "5", "__glibc": "2.28"}),
    Platform.WINDOWS: ("win", {"__win": "10"}),
    Platform.MACOS: ("osx", {"__unix": "0", "__osx": "14"}),
}
_ARCHS = {"x86_64": "64", "x86": "32", "universal2": "arm64"}


def conda_python(target: Target) -> Path:
    """A prefix with the interpreter, its headers and its import library."""

    def fill(prefix: Path) -> None:
        progress.announce(f"fetching {target}")
        # From 3.13 the build string names the ABI, which tells free-threaded builds from the others.
        minor = int(target.python.partition(".")[2])
        build = f"*_cp3{minor}{target.abi_flags}" if minor >= 13 else "*_cpython"
        install_conda_packages([f"python {target.python}.* {build}"], target, prefix)
        if target.platform is Platform.WINDOWS:
            _lay_out_like_python_org(prefix)

    return cache.entry("python", f"{target.platform}-{target.arch}-{target.python}{target.abi_flags}", fill)


def install_conda_packages(specs: Sequence[str], target: Target, prefix: Path) -> None:
    try:
        import rattler
    except ImportError as error:
        raise MissingToolError(f"fetching {target} needs py-rattler", EXTRA_HINT) from error
    if target.libc:
        raise MissingToolError(f"conda-forge has no {target}", f"Install Python {target.python} on this machine.")
    system, virtual = _SYSTEMS[target.platform]
    subdir = rattler.Subdir(f"{system}-{_ARCHS.get(target.arch, target.arch)}")
    downloads = prefix / ".downloads"  # not shared, so that damage to one entry cannot spread to its replacement

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            platforms=[subdir, "noarch"],
            virtual_packages=[
                rattler.GenericVirtualPackage(
                    rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
                )
                for name, version in virtual.items()
            ],
        )
        if target.platform is Platform.MACOS and sys.platform != "darwin":
            # Installing would need Apple's codesign. Nothing can run here, and a build needs only the headers.
            from rattler.package_streaming import download_and_extract

            python = next(record for record in records if record.name.normalized == "python")
            await download_and_extract(rattler.Client.default_client(), python.url, prefix, python.sha256)
            return
        await rattler.install(records, prefix, cache_dir=downloads / "packages", platform=subdir, show_progress=False)

    import asyncio

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        hint = "Check that this version exists, and that conda-forge can be reached."
        raise IncompleteError(f"cannot fetch {target} from conda-forge", hint, str(error)[:600]) from error
    cache.remove(downloads)


def _lay_out_like_python_org(prefix: Path) -> None:
    # A C++ runtime beside python.exe would win every search, and hide each stale copy in a wheel.
    for folder in (prefix, prefix / "Library" / "bin"):
        for pattern in ("msvcp140*.dll", "concrt140.dll", "vcomp140.dll"):
            for library in folder.glob(pattern):
                library.unlink()
    if "lib" in {path.name for path in prefix.iterdir()} and not (prefix / "lib" / "os.py").exists():
        cache.remove(prefix / "lib")  # it would shadow Lib/
