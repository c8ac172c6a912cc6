"""Unpacks a source release, so that it can be built like a folder."""

import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from coimport.errors import UsageError
from coimport.support import cache
from coimport.support.files import file_sha256

_LARGEST_UNPACKED = 16 * 2**30
_HINT = "Name a project's folder, or a whole .tar.gz or .zip source release."


def unpack_sdist(archive: Path) -> Path:
    """The project's folder, in the cache."""

    def fill(folder: Path) -> None:
        try:
            (_unzip if archive.suffix == ".zip" else _untar)(archive, folder)
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
            raise UsageError(f"cannot unpack {archive}: {str(error).splitlines()[0].rstrip(':')}", _HINT) from error

    folders = [path for path in cache.entry("sdists", file_sha256(archive)[:20], fill).iterdir() if path.is_dir()]
    if len(folders) != 1:
        raise UsageError(f"{archive} does not hold exactly one folder", _HINT)
    return folders[0]


def _untar(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        members = [member for member in tar if not member.isdir()]
        _check([member.name for member in members], sum(member.size for member in members), folder)
        for member in members:
            try:
                content = tar.extractfile(member)  # for a link, that of its target within the archive
            except KeyError:
                continue
            if content:
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / member.name).open("wb") as file:
                    shutil.copyfileobj(content, file)
                (folder / member.name).chmod(0o644 | member.mode & 0o111)


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as zipped:
        _check(zipped.namelist(), sum(member.file_size for member in zipped.infolist()), folder)
        zipped.extractall(folder)


def _check(names: list[str], size: int, folder: Path) -> None:
    if size > _LARGEST_UNPACKED:
        raise ValueError(f"it would take more than {_LARGEST_UNPACKED // 2**30} GiB")
    for name in names:
        if ".." in PurePosixPath(name.replace("\\", "/")).parts or not (folder / name).is_relative_to(folder):
            raise ValueError(f"{name!r} points outside it")
