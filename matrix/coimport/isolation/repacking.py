"""Makes a wheel of an installed distribution, with its binaries rewritten."""

import configparser
import email
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from coimport.errors import IncompleteError
from coimport.isolation.rewriting import Rewrite
from coimport.isolation.wheel_files import Member, info_folder, record_digest, write_wheel
from coimport.model.binaries import Distribution
from coimport.scan.installed import is_editable

_LABEL = "coimport"
_INSTALLERS_FILES = {"INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json"}
_PYTHON_LINE = re.compile(rb"\A#!(?:/bin/sh\n'''exec' [^\n]*\n' '''|[^\n]*python[^\n]*)")
# `pip install --target` puts these beside the packages.
_PREFIX_FOLDERS = ("bin/", "Scripts/", "include/", "share/", "etc/", "Library/")
_HINT = "Reinstall it from a wheel."


def repack_installed(site: Path, distribution: Distribution, rewrite: Rewrite, out: Path) -> Path:
    """Write the wheel into the folder `out`. What `rewrite` does to other distributions is left out."""
    name = distribution.name
    info = info_folder(distribution.files)
    if not info or is_editable(site / info):
        raise IncompleteError(f"cannot make a wheel of {name}: it was not installed from one", _HINT)
    try:
        version = _labelled(Version(distribution.version))
        stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
        wheel = out / f"{stem}-{_tags((site / info / 'WHEEL').read_bytes())}.whl"
        members = _members(site, distribution, rewrite, info, stem)
        write_wheel(wheel, members, f"{stem}.dist-info")
    except (OSError, ValueError, configparser.Error) as error:
        raise IncompleteError(f"cannot make a wheel of {name}: {error}", _HINT) from error
    return wheel


def _labelled(version: Version) -> str:
    if not version.local:
        return f"{version}+{_LABEL}"
    if _LABEL in version.local:
        return str(version)
    return f"{version}.{_LABEL}"


def _tags(wheel_file: bytes) -> str:
    """Make the end of a wheel's name from its WHEEL file: the build number, then the Pythons, ABIs and platforms."""
    fields = email.message_from_bytes(wheel_file)
    tags = [tag.strip().split("-") for tag in fields.get_all("Tag", ())]
    parts = [fields.get("Build", "").strip()]
    for column in zip(*tags, strict=True):
        parts.append(".".join(sorted(set(column))))
    if len(parts) != 4 or not re.fullmatch(r"[\w.]*", "".join(parts)):
        raise ValueError("its WHEEL file has no valid tag")
    return "-".join(filter(None, parts))


def _members(site: Path, distribution: Distribution, rewrite: Rewrite, info: str, stem: str) -> Iterator[Member]:
    yield from _renamed_libraries(site, distribution, rewrite, stem)
    launchers = _launchers(site / info / "entry_points.txt")
    metadata = [path for path in distribution.files if path.startswith(f"{info}/")]
    for path, digest in distribution.files.items():
        if path in metadata or path in rewrite.removed:
            continue
        name = _place(site, path, stem)
        if not name.startswith(f"{stem}.data/scripts/"):
            data = _read_unchanged(site, path, digest)
            yield Member(name, rewrite.files.get(path, data), _is_executable(site / path))
        elif re.sub(r"(\.exe|-script\.pyw?)$", "", posixpath.basename(name)) not in launchers:
            data = _PYTHON_LINE.sub(b"#!python", (site / path).read_bytes())
            yield Member(name, rewrite.files.get(path, data), _is_executable(site / path))
    yield from _metadata(site, metadata, stem)


def _renamed_libraries(site: Path, distribution: Distribution, rewrite: Rewrite, stem: str) -> Iterator[Member]:
    """A new file belongs to this distribution if one of its own was removed from the same folder."""
    folders = {posixpath.dirname(path) for path in rewrite.removed if path in distribution.files}
    for path, data in rewrite.files.items():
        is_new = path not in distribution.files and not (site / path).exists()
        if is_new and posixpath.dirname(path) in folders:
            yield Member(_place(site, path, stem), data, is_executable=True)


def _metadata(site: Path, paths: Iterable[str], stem: str) -> Iterator[Member]:
    for path in paths:
        name = path.partition("/")[2]
        if name in _INSTALLERS_FILES:
            continue
        data = (site / path).read_bytes()
        if name == "METADATA":
            data = re.sub(rb"(?im)^version:[^\r\n]*", f"Version: {stem.partition('-')[2]}".encode(), data, count=1)
        yield Member(f"{stem}.dist-info/{name}", data, _is_executable(site / path))


def _read_unchanged(site: Path, path: str, digests: str) -> bytes:
    data = (site / path).read_bytes()
    if digests.startswith("sha256=") and record_digest(data) not in digests.split():
        raise ValueError(f"{path} has changed since it was installed")
    return data


def _is_executable(file: Path) -> bool:
    return bool(file.stat().st_mode & 0o111)


def _launchers(entry_points: Path) -> set[str]:
    """Read the names of the scripts that an installer makes by itself."""
    parser = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read(entry_points, "utf-8")
    names: set[str] = set()
    for group in ("console_scripts", "gui_scripts"):
        if group in parser:
            names.update(parser[group])
    return names


def _place(site: Path, path: str, stem: str) -> str:
    """Work out where in a wheel a file must be, to be installed at `path`."""
    if path.startswith("../") or os.path.isabs(path):
        prefix = site.parent.parent if site.parent.name.lower() == "lib" else site.parent.parent.parent
        path = Path(os.path.normpath(site / path)).relative_to(os.path.normpath(prefix)).as_posix()
    elif site.name.endswith("-packages") or not path.startswith(_PREFIX_FOLDERS):
        return path
    if found := re.fullmatch(r"(?:bin|Scripts)/([^/]+)", path):
        return f"{stem}.data/scripts/{found[1]}"
    if found := re.fullmatch(r"[Ii]nclude/site/python[^/]*/[^/]+/(.+)", path):
        return f"{stem}.data/headers/{found[1]}"
    return f"{stem}.data/data/{path}"
