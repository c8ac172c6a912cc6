"""What to install, parsed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from packaging.utils import canonicalize_name

from coimport.errors import UsageError
from coimport.support.secrets import without_secrets


class Need(Enum):
    """Why a package is installed."""

    ASKED = auto()  # the user named it
    LISTED = auto()  # it is pinned in a file, which may list every dependency too
    IMPLIED = auto()  # only another package asks for it


@dataclass(frozen=True)
class Item:
    """One requirement, or one wheel on disk."""

    name: str  # normalized
    text: str  # as it was written, without its hashes
    extras: tuple[str, ...] = ()
    specifier: str = ""
    url: str = ""
    marker: str = ""
    hashes: tuple[str, ...] = ()
    wheel: Path | None = None
    version: str = ""  # of a locked item, where the lock gives it
    is_locked: bool = False  # its dependencies are listed beside it, and are not to be resolved
    need: Need = Need.ASKED

    @classmethod
    def of_wheel(cls, wheel: Path) -> "Item":
        name = wheel.name.partition("-")[0]
        return cls(canonicalize_name(name), f"{name} @ {wheel.as_uri()}", url=wheel.as_uri(), wheel=wheel)

    @classmethod
    def parse(cls, line: str, where: str = "") -> "Item":
        """`line` is a line of a requirements file, or a wheel's absolute path."""
        if _is_wheel_path(line):
            return cls.of_wheel(Path(line))
        from packaging.requirements import InvalidRequirement, Requirement

        text, *hashes = re.split(r"\s+--hash[=\s]\s*", line.strip())
        try:
            parsed = Requirement(text)
        except InvalidRequirement:
            message = f"{where}{without_secrets(text)!r} is not a requirement, a wheel or a folder"
            raise UsageError(message, "Write it like 'scipy', 'scipy>=1.15' or 'dist/name.whl'.") from None
        name, extras = canonicalize_name(parsed.name), tuple(sorted(parsed.extras))
        return cls(name, text, extras, str(parsed.specifier), parsed.url or "", str(parsed.marker or ""), (*hashes,))

    @property
    def line(self) -> str:
        return self.text + "".join(f" --hash={digest}" for digest in self.hashes)

    @property
    def is_pinned(self) -> bool:
        return self.specifier.startswith("==") and "*" not in self.specifier

    @property
    def is_one_file(self) -> bool:
        """Whether it is a file or a repository, for which no other release can stand in."""
        return bool(self.url) and not self.is_pinned

    def __str__(self) -> str:
        return self.wheel.name if self.wheel else without_secrets(self.text)

    def pinned(self, version: object) -> "Item":
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        text = f"{self.name}{extras}=={version}" + (f" ; {self.marker}" if self.marker else "")
        return replace(self, text=text, specifier=f"=={version}", url="", hashes=(), wheel=None, is_locked=False)


@dataclass(frozen=True)
class Requirements:
    items: tuple[Item, ...] = ()
    options: tuple[str, ...] = ()  # lines such as "--find-links URL"
    python: str = ""  # the range that a lock file is for
    applications: tuple[str, ...] = ()  # a lock file's own project, which is not installed

    @classmethod
    def of(cls, given: "Requirements | Iterable[str | Item]") -> "Requirements":
        """Each string is a line of a requirements file, or a wheel's absolute path."""
        if isinstance(given, Requirements):
            return given
        items, options = [], []
        for line in given:
            if isinstance(line, Item):
                items.append(line)
            elif line.startswith("-"):
                options.append(line)
            else:
                items.append(Item.parse(line))
        return cls(tuple(dict.fromkeys(items)), tuple(dict.fromkeys(options)))

    @property
    def is_locked(self) -> bool:
        return bool(self.items) and all(item.is_locked for item in self.items)

    @property
    def wheels(self) -> list[Path]:
        return [item.wheel for item in self.items if item.wheel]

    @property
    def text(self) -> str:
        """As a requirements file. It may hold passwords."""
        return "\n".join([*self.options, *(item.line for item in self.items)])

    def with_items(self, items: Iterable[Item]) -> "Requirements":
        return replace(self, items=tuple(items))


def name_of(line: str) -> str:
    """The normalized name in a requirement, a pin or a wheel's path; empty for an option."""
    found = re.match(r"\w[\w.-]*", Path(line).name.partition("-")[0] if _is_wheel_path(line) else line)
    return canonicalize_name(found[0]) if found else ""


def _is_wheel_path(line: str) -> bool:
    return line.endswith(".whl") and Path(line).is_absolute()
