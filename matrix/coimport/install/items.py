"""What a user names on the command line: requirements, wheels, folders of wheels and requirements files."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from coimport.errors import UsageError
from coimport.install.locks import read_lock
from coimport.install.requirements import Item, Need, Requirements
from coimport.support.files import local_path, read_text
from coimport.support.secrets import without_secrets

_OPTION = re.compile(r"(--[\w-]+|-\w)[ =]?\s*(.*)")
_COMMENT = re.compile(r"(^|\s)#.*")
_LONG = {"-r": "--requirement", "-c": "--constraint", "-f": "--find-links", "-i": "--index-url", "-e": "--editable"}
_PASSED_ON = ("--index-url", "--extra-index-url", "--no-index")
_IGNORED = ("--pre", "--prefer-binary", "--only-binary", "--require-hashes", "--trusted-host", "--use-feature")
_NOT_WHEELS = (".tar.gz", ".zip", ".tgz", ".egg")


def read_items(items: Sequence[str], files: Sequence[Path] = ()) -> Requirements:
    """An item takes the place of what a lock file says about that package."""
    lines: list[Item | str] = []
    for item in items:
        lines += _expand(item.strip(), Path(), "")
    named = {item.name for item in Requirements.of(lines).items}
    pythons: list[str] = []
    applications: list[str] = []
    for path in files:
        if lock := read_lock(path, read_text(path)):
            found: list[Item | str] = [*lock.options, *lock.items]
            pythons.append(lock.python)
            applications += lock.applications
        else:
            found = [_as_listed(line) for line in _read_file(path, ())]
        if not any(isinstance(line, Item) for line in found):
            raise UsageError(f"{path} names no requirement", "List at least one package in it.")
        lines += [line for line in found if isinstance(line, str) or not (line.is_locked and line.name in named)]
    return replace(Requirements.of(lines), python=",".join(filter(None, pythons)), applications=tuple(applications))


def parse_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield numbered logical lines, without comments, and with `${NAME}` expanded as pip does."""
    pending, start = "", 0
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = _COMMENT.sub("", line.replace("\ufeff", "").replace("\xa0", " ")).rstrip()
        if not pending:
            start = number
        if line.endswith("\\"):
            pending += line[:-1] + " "
            continue
        if joined := re.sub(r"\s+--hash", " --hash", pending + line).strip():
            yield start, re.sub(r"\$\{([A-Z0-9_]+)\}", lambda name: os.environ.get(name[1], name[0]), joined)
        pending = ""


def _as_listed(line: Item | str) -> Item | str:
    return replace(line, need=Need.LISTED) if isinstance(line, Item) and line.is_pinned else line


def _read_file(path: Path, including: tuple[Path, ...]) -> Iterator[Item | str]:
    if path.resolve() in including:
        raise UsageError(f"{path} includes itself", "Remove the -r line that leads back to it.")
    for number, line in parse_lines(read_text(path)):
        where = f"{path}, line {number}: "
        if not (option := _OPTION.fullmatch(line)):
            yield from _expand(line, path.parent, where)
            continue
        name, value = _LONG.get(option[1], option[1]), option[2].strip("\"'")
        if name == "--requirement":
            yield from _read_file(path.parent / value, (*including, path.resolve()))
        elif name in ("--constraint", "--find-links"):
            yield f"{name} {value if '://' in value else (path.parent / value).absolute().as_uri()}"
        elif name in _PASSED_ON:
            yield f"{name} {value}".strip()
        elif name not in _IGNORED:
            raise UsageError(f"{where}{name} cannot be used here", "coimport tests wheels: build one, and name it.")


def _expand(item: str, base: Path, where: str) -> list[Item]:
    wanted = item.partition(" --hash")[0]
    shown = without_secrets(wanted)
    location = re.sub(r"^[\w.-]+\s*@\s*(?=file:)", "", wanted)
    path = local_path(location)
    path = base / path if os.path.exists(base / path) else path
    looks_like_path = "://" not in str(wanted) and (wanted.startswith((".", "~")) or bool(re.search(r"[/\\]", wanted)))
    if wanted and os.path.isdir(path):
        # A folder that only bears a package's name, such as its source, does not hide the package.
        if wheels := sorted(path.glob("*.whl")):
            return [Item.of_wheel(wheel.resolve()) for wheel in wheels]
        if looks_like_path or not any(path.iterdir()):
            raise UsageError(f"{where}there is no wheel in {path}", "Build one first, with `coimport build`.")
    elif location.endswith(".whl") and (os.path.isfile(path)):
        return [Item.of_wheel(Path(os.path.abspath(path)))]
    elif wanted.endswith(_NOT_WHEELS) or (os.path.isfile(path) and (looks_like_path or "." in wanted)):
        raise UsageError(f"{where}{shown} is not a wheel", "Name a wheel, or give a requirements file with -r.")
    elif looks_like_path or (location.endswith(".whl") and not re.search(r"https?://", location)):
        raise UsageError(f"{where}there is no such file or folder: {shown}", "Check the path.")
    return [Item.parse(item, where)]
