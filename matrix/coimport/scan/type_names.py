"""The C++ classes whose run-time type information a binary holds."""

import re

_ITANIUM = re.compile(rb"(?<![0-9A-Za-z_])(?:_ZTS)?(N?[1-9]\d{0,2}[A-Za-z_][0-9A-Za-z_]{0,2000})\0")
_MSVC = re.compile(rb"\.\?A(?:[VU]|W4)[!-~]{1,4000}?@@(?=\0)")
_LENGTH = re.compile(r"[1-9]\d{0,2}")


def type_names(data: bytes) -> set[str]:
    """Mangled names, such as `N3pkg6WidgetE`, `6Widget` and `.?AVWidget@pkg@@`. Itanium's `std` names are left out."""
    itanium = {name.decode() for name in _ITANIUM.findall(data)}
    return {name for name in itanium if _is_class(name)} | {name.decode() for name in _MSVC.findall(data)}


def _is_class(name: str) -> bool:
    """Length-prefixed words that fill the name exactly, or lead up to template arguments or an ABI tag."""
    nested = name.startswith("N")
    at, words = int(nested), 0
    while (length := _LENGTH.match(name, at)) and (nested or not words):
        at, words = length.end() + int(length[0]), words + 1
    rest = name[at:]
    if at > len(name):
        return False
    if rest.startswith(("I", "B")):
        return rest.endswith("E")
    return rest == "E" and words > 1 if nested else not rest
