"""What to install, parsed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from coimport.errors import UsageError
from coimport.support.secrets import without_secrets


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
        return self.text + "".join(f" --hash={each}" for each in self.hashes)

    def __str__(self) -> str:
        return self.wheel.name if self.wheel else without_secrets(self.text)

    def pinned(self, version: object) -> "Item":
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        text = f"{self.name}{extras}=={version}" + (f" ; {self.marker}" if self.marker else "")
        return replace(self, text=text, specifier=f"=={version}", url="", hashes=(), wheel=None)


@dataclass(frozen=True)
class Requirements:
    items: tuple[Item, ...] = ()
    options: tuple[str, ...] = ()  # lines such as "--find-links URL"

    @classmethod
    def of(cls, given: "Requirements | Iterable[str | Item]") -> "Requirements":
        """Each string is a line of a requirements file, or a wheel's absolute path."""
        if isinstance(given, Requirements):
            return given
        parts = [Item.parse(each) if isinstance(each, str) and not each.startswith("-") else each for each in given]
        return cls(
            tuple(dict.fromkeys(each for each in parts if isinstance(each, Item))),
            tuple(dict.fromkeys(each for each in parts if isinstance(each, str))),
        )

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
