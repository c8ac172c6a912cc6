"""Makes a wheel of an installed distribution, with its binaries rewritten."""

import configparser
import email
import os
import posixpath
import re
from collections.abc import Iterator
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
    """The wheel, in the folder `out`. What `rewrite` does to other distributions is left out."""
    name = distribution.name
    info = info_folder(distribution.files)
    if not info or is_editable(site / info):
        raise IncompleteError(f"cannot make a wheel of {name}: it was not installed from one", _HINT)
    try:
        old = Version(distribution.version)
        version = str(old) if _LABEL in (old.local or "") else f"{old}{'.' if old.local else '+'}{_LABEL}"
        stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
        wheel = out / f"{stem}-{_tags((site / info / 'WHEEL').read_bytes())}.whl"
        members = _members(site, distribution, rewrite, info, stem)
        write_wheel(wheel, members, f"{stem}.dist-info")
    except (OSError, ValueError, configparser.Error) as error:
        raise IncompleteError(f"cannot make a wheel of {name}: {error}", _HINT) from error
    return wheel


def _tags(wheel_file: bytes) -> str:
    fields = email.message_from_bytes(wheel_file)
    tags = [tag.strip().split("-") for tag in fields.get_all("Tag", ())]
    parts = [fields.get("Build", "").strip(), *(".".join(sorted(set(each))) for each in zip(*tags, strict=True))]
    if len(parts) != 4 or not all(re.fullmatch(r"[\w.]*", part) for part in parts):
        raise ValueError("its WHEEL file has no valid tag")
    return "-".join(filter(None, parts))


def _members(site: Path, distribution: Distribution, rewrite: Rewrite, info: str, stem: str) -> Iterator[Member]:
    launchers = _launchers(site / info / "entry_points.txt")
    emptied = {posixpath.dirname(path) for path in rewrite.removed if path in distribution.files}
    for path, data in rewrite.files.items():
        if path not in distribution.files and posixpath.dirname(path) in emptied and not (site / path).exists():
            yield Member(_place(site, path, stem), data, is_executable=True)
    for path, digest in sorted(distribution.files.items(), key=lambda item: item[0].startswith(f"{info}/")):
        folder, _, rest = path.partition("/")
        name = f"{stem}.dist-info/{rest}" if folder == info else _place(site, path, stem)
        is_script = name.startswith(f"{stem}.data/scripts/")
        if path in rewrite.removed or (folder == info and rest in _INSTALLERS_FILES):
            continue
        if is_script and re.sub(r"(\.exe|-script\.pyw?)$", "", posixpath.basename(name)) in launchers:
            continue
        data = (site / path).read_bytes()
        is_changed = digest.startswith("sha256=") and record_digest(data) not in digest.split()
        if is_changed and folder != info and not is_script:
            raise ValueError(f"{path} has changed since it was installed")
        if is_script:
            data = _PYTHON_LINE.sub(b"#!python", data)
        elif path == f"{info}/METADATA":
            data = re.sub(rb"(?im)^version:[^\r\n]*", f"Version: {stem.partition('-')[2]}".encode(), data, count=1)
        yield Member(name, rewrite.files.get(path, data), bool((site / path).stat().st_mode & 0o111))


def _launchers(entry_points: Path) -> set[str]:
    """The scripts that an installer makes by itself."""
    parser = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read(entry_points, "utf-8")
    return {name for group in ("console_scripts", "gui_scripts") if group in parser for name in parser[group]}


def _place(site: Path, path: str, stem: str) -> str:
    """Where in a wheel a file must be, to be installed at `path`."""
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
